#include "capture/record_handler.h"

#include "capture/blocking_syscall.h"
#include "capture/lifecycle.h"
#include "capture/thread_stats.h"
#include "util/clock.h"
#include "util/string_util.h"

#include <assert.h>

enum { MIN_SHARED_LOOP_CALLBACKS = 8 };

/* Returns 0 for a double that is negative, too large or NaN. */
static uint64_t decode_callback_id(const struct callback_state *callback, uint64_t bits)
{
	double value;

	if (!(callback->flags & CALLBACK_IDS_ARE_DOUBLES))
		return bits;
	memcpy(&value, &bits, sizeof(value));
	return value >= 0 && value < 0x1p63 ? (uint64_t)value : 0;
}

static struct symbolized_stack symbolize_sample(struct tracked_thread *thread,
						const struct sample_record *record,
						const GArray *async_callers)
{
	return target_process_symbolize(thread->process->target, &thread->symbol_cache,
					&record->stack, async_callers, record->header.at_ns);
}

/* Returns NULL if the thread's events are not reported. */
static struct tracked_thread *find_reported_thread(struct process_table *table,
						   const struct record_header *header,
						   enum thread_role role)
{
	struct tracked_thread *thread = tracked_thread_find_or_add(table, header);

	if (!thread)
		return NULL;
	if (role == ROLE_POOL)
		thread->role = role;
	return tracked_thread_ensure_reported(table, thread, header->at_ns) ? thread : NULL;
}

/* During start-up, the runtime's libraries and then its thread state appear between samples. */
static void update_from_sample(struct process_table *table, const struct sample_record *record)
{
	struct tracked_process *process = process_table_find(table, record->header.pid);

	if (process && process->exec_ns)
		process_table_identify(table, process, false);
	struct tracked_thread *thread = tracked_thread_find_or_add(table, &record->header);

	if (!thread || record->role != ROLE_LOOP)
		return;
	thread->tls = record->tls;
	thread->sp = record->stack.sp;
	tracked_thread_find_runtime_state(table, thread, record->header.at_ns);
}

/* Without a runtime's ids, only io_count separates callbacks. It omits recv() and send(), and a
 * shared loop also runs tasks that other threads woke. Likewise, CPython's count omits the
 * callbacks of a loop that enters no contexts, such as Twisted's. */
static uint32_t estimate_hidden_callbacks(struct tracked_thread *thread,
					  const struct sample_record *record)
{
	const struct callback_state *callback = &record->callback;
	struct io_visibility *visibility = &thread->io_visibility;
	bool has_id_count = callback->flags & CALLBACK_ID_IS_COUNT;
	uint64_t event_count = record->ready_total - visibility->ready_total;
	uint64_t count = has_id_count ? callback->id : callback->io_count;

	if (callback->flags & CALLBACK_HAS_RUNTIME_ID && !has_id_count)
		return 0;
	if (event_count) {
		if (visibility->ready_total || has_id_count)
			visibility->reveals_callbacks =
				2 * (count - visibility->count) >= event_count;
		visibility->ready_total = record->ready_total;
		visibility->count = count;
	}
	if (thread->process->shares_loop)
		return MAX(record->ready, MIN_SHARED_LOOP_CALLBACKS);
	return visibility->reveals_callbacks ? 0 : record->ready;
}

static bool is_in_gc(const struct tracked_thread *thread, const struct sample_record *record)
{
	/* gc_flag is process-wide: if this thread is asleep, another thread has set it. */
	if (thread->runtime_state.gc_flag && record->header.kind == RECORD_SLEEP)
		return false;
	return record->stack.flags & STACK_IN_GC;
}

static void handle_sample(struct process_table *table, const struct sample_record *record)
{
	update_from_sample(table, record);
	struct tracked_thread *thread = find_reported_thread(table, &record->header, record->role);

	if (!thread)
		return;
	if (thread->context_serial != record->run_serial)
		step_context_clear(&thread->context);
	const struct callback_state *callback = &record->callback;
	struct symbolized_stack symbolized =
		symbolize_sample(thread, record, thread->context.async_callers);
	struct event event = tracked_thread_make_event(thread, EVENT_SAMPLE, record->header.at_ns);

	event.sample = (struct sample_event){
		.stack = symbolized.stack,
		.labels = thread->context.labels,
		.turn_start_ns = record->turn_start_ns,
		.weight_ns = record->weight_ns,
		.waits = record->waits,
		.step_start = record->run_start,
		.previous_step = record->previous_run,
		.step_serial = record->run_serial,
		.ready = record->ready,
		.hidden_callbacks = estimate_hidden_callbacks(thread, record),
		.callback_id = decode_callback_id(callback, callback->id),
		.trigger_id = decode_callback_id(callback, callback->trigger_id),
		.callbacks_created = decode_callback_id(callback, callback->created_count),
		.microtasks = callback->microtask_count,
		.reads = callback->io_count,
		.written_bytes = callback->written_bytes,
		.has_new_arguments = record->stack.root_arguments != thread->root_arguments,
		.is_leaf_imprecise = symbolized.is_leaf_imprecise,
		.is_in_gc = is_in_gc(thread, record),
	};
	if (record->header.kind == RECORD_SLEEP)
		event.sample.call =
			blocking_syscall_intern(table->symbolizer.stacks, &record->syscall);
	thread->root_arguments = record->stack.root_arguments;
	thread->closed_turn_ns = record->turn_start_ns - 1;
	thread->has_open_turn = true;
	process_table_emit(table, &event);
}

/* The holder may have been running, and then its stack can be torn. A collection is not the work of
 * the function that it interrupts. */
static void handle_lock_holder(struct process_table *table, const struct sample_record *record)
{
	struct tracked_thread *thread = find_reported_thread(table, &record->header, record->role);

	if (!thread)
		return;
	struct drop_counters lost = table->symbolizer.lost;
	struct symbolized_stack symbolized = symbolize_sample(thread, record, NULL);
	struct event event = tracked_thread_make_event(thread, EVENT_SAMPLE, record->header.at_ns);

	table->symbolizer.lost = lost;
	thread->has_open_turn = true;
	if (symbolized.is_leaf_imprecise)
		return;
	event.sample = (struct sample_event){
		.stack = record->stack.flags & STACK_IN_GC ? NULL : symbolized.stack,
		.turn_start_ns = record->turn_start_ns,
		.waits = record->waits,
		.is_lock_holder = true};
	process_table_emit(table, &event);
}

static void handle_context(struct process_table *table, const struct context_record *record)
{
	struct tracked_thread *thread = find_reported_thread(table, &record->header, ROLE_LOOP);

	if (!thread)
		return;
	const struct label_set *earlier =
		thread->context_serial == record->run_serial ? thread->context.labels : NULL;

	thread->context_serial = record->run_serial;
	target_process_symbolize_context(thread->process->target, &thread->symbol_cache,
					 &record->context, record->header.at_ns, &thread->context);
	/* A repeated search of one step can fail. */
	thread->context.labels = thread->context.labels ?: earlier;
}

static void handle_turn(struct process_table *table, const struct turn_record *record)
{
	struct tracked_thread *thread = find_reported_thread(table, &record->header, record->role);

	if (!thread)
		return;
	struct event event = tracked_thread_make_event(thread, EVENT_TURN, record->header.at_ns);

	event.turn = thread_stats_convert_turn(record);
	thread->closed_turn_ns = record->start_ns;
	thread->has_open_turn = false;
	process_table_emit(table, &event);
}

static void handle_cpu_holder(struct process_table *table, const struct cpu_holder_record *record)
{
	const struct tracked_thread *thread = tracked_thread_find(table, record->header.global_tid);

	if (!thread || !thread->id)
		return;
	const struct cpu_holder *holder = &record->holder;
	struct event event =
		tracked_thread_make_event(thread, EVENT_CPU_HOLDER, record->header.at_ns);
	g_autofree char *name = g_strndup(holder->name, sizeof(holder->name));
	g_autofree char *sanitized = sanitize_text(name);

	event.cpu_holder = (struct cpu_holder_event){holder->wait_ns, sanitized, holder->pid};
	process_table_emit(table, &event);
}

static struct task_event convert_task(const struct pool_task *task, const struct stack *submitter)
{
	struct task_event event = {.id = task->address,
				   .submitter = submitter,
				   .is_dns = task->fs_type == FS_TYPE_DNS};

	if (event.is_dns)
		event.operation = "DNS lookup";
	else if (task->fs_type != FS_TYPE_NONE)
		event.operation = libuv_get_file_operation(task->fs_type).name;
	return event;
}

/* `sample` may be NULL. */
static void handle_submit(struct process_table *table, const struct record_header *header,
			  const struct pool_task *task, const struct sample_record *sample)
{
	struct tracked_thread *thread = tracked_thread_find_or_add(table, header);

	if (!thread || !thread->process->target)
		return;
	struct tracked_process *process = thread->process;
	struct event event = tracked_thread_make_event(thread, EVENT_SUBMIT, header->at_ns);
	const struct stack *stack = NULL;

	if (sample && sample->stack.depth)
		stack = symbolize_sample(thread, sample, NULL).stack;
	if (task->fs_type == FS_TYPE_NONE)
		uprobe_manager_count_cpu_task(&process->uprobes);
	stack = submit_stack_cache_resolve(&process->submit_stacks, task, stack);
	event.task = convert_task(task, stack);
	process_table_emit(table, &event);
}

static void handle_task_start(struct process_table *table, const struct task_record *record)
{
	struct tracked_thread *thread = find_reported_thread(table, &record->header, ROLE_POOL);

	if (!thread)
		return;
	struct event event =
		tracked_thread_make_event(thread, EVENT_TASK_START, record->header.at_ns);

	event.task = convert_task(&record->task, NULL);
	thread->closed_turn_ns = record->header.at_ns - 1;
	thread->has_open_turn = true;
	process_table_emit(table, &event);
}

static void handle_descriptor(struct process_table *table, const struct task_record *record)
{
	struct tracked_process *process = process_table_find(table, record->header.pid);

	if (!process)
		return;
	if (record->header.kind == RECORD_FILE_OPENED)
		submit_stack_cache_add_descriptor(&process->submit_stacks, &record->task);
	else
		submit_stack_cache_remove_descriptor(&process->submit_stacks, record->task.fd);
}

static void handle_probe_hits(struct process_table *table, const struct thread_record *record)
{
	struct tracked_process *process = process_table_find(table, record->header.pid);

	if (process)
		uprobe_manager_limit_rate(table, process, get_monotonic_ns());
}

void record_handler_dispatch(struct process_table *table, const void *record)
{
	const struct record_header *header = record;

	assert(header->kind < RECORD_KIND_COUNT);
	switch (header->kind) {
	case RECORD_SAMPLE:
	case RECORD_SLEEP:
		handle_sample(table, record);
		break;
	case RECORD_LOCK_HOLDER:
		handle_lock_holder(table, record);
		break;
	case RECORD_CONTEXT:
		handle_context(table, record);
		break;
	case RECORD_SUBMIT:
		handle_submit(table, header, &((const struct sample_record *)record)->task, record);
		break;
	case RECORD_TASK_QUEUED:
		handle_submit(table, header, &((const struct task_record *)record)->task, NULL);
		break;
	case RECORD_TURN:
		handle_turn(table, record);
		break;
	case RECORD_CPU_HOLDER:
		handle_cpu_holder(table, record);
		break;
	case RECORD_TASK_START:
		handle_task_start(table, record);
		break;
	case RECORD_FILE_OPENED:
	case RECORD_FILE_CLOSED:
		handle_descriptor(table, record);
		break;
	case RECORD_PROBE_HITS:
		handle_probe_hits(table, record);
		break;
	case RECORD_THREAD_START:
		lifecycle_handle_thread_start(table, record);
		break;
	case RECORD_LOOP_FOUND:
		lifecycle_handle_loop_found(table, record);
		break;
	case RECORD_THREAD_EXIT:
		lifecycle_handle_thread_exit(table, record);
		break;
	case RECORD_FORK:
		lifecycle_handle_fork(table, record);
		break;
	case RECORD_EXEC:
		lifecycle_handle_exec(table, record);
		break;
	case RECORD_PROCESS_EXIT:
		lifecycle_handle_process_exit(table, record);
		break;
	}
}
