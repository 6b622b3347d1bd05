#include "capture/uprobe_manager.h"

#include "bpf/abi/uprobe.h"
#include "capture/process_table.h"
#include "capture/uprobe_watchdog.h"
#include "util/clock.h"

#include <assert.h>
#include <errno.h>

/* Suspended uprobes resume with tokens for PROBE_HITS_PER_WAKEUP hits. */
#define RESUME_CONSUMED_NS (HIT_CAPACITY_NS - PROBE_HITS_PER_WAKEUP * HIT_COST_NS)
#define CPU_TASK_COST_NS (NS_PER_S / 200)
#define CPU_TASK_CAPACITY_NS (PROBE_HITS_PER_WAKEUP * CPU_TASK_COST_NS)
#define MIN_SUSPENSION_NS (2 * NS_PER_S)

enum { MAX_SITES = 16 };

/* Attached in this order, so that the end of every observed task is observed too. */
static const struct uprobe_site pool_sites[] = {
	{"uv_async_send", PROBE_TASK_END, 0, false},
	{"uv__fs_work", PROBE_TASK_START, UV_WORK_FAST_IO, false},
	{"uv__queue_work", PROBE_TASK_START, UV_WORK_CPU, false},
	{"uv__getaddrinfo_work", PROBE_TASK_START, UV_WORK_SLOW_IO, true},
	{"uv__getnameinfo_work", PROBE_TASK_START, UV_WORK_SLOW_IO, true},
	{"uv__work_submit", PROBE_WORK_SUBMIT, 0, false},
	{0},
};

static const struct uprobe_site queue_sites[] = {
	{"uv_queue_work", PROBE_QUEUE_WORK, 0, false},
	{0},
};

static const struct uprobe_site phase_sites[] = {
	{"uv__run_timers", PROBE_PHASE, PHASE_TIMERS, false},
	{"uv__run_check", PROBE_PHASE, PHASE_CHECK, false},
	{"uv__run_idle", PROBE_PHASE, PHASE_PREPARE, false},
	{0},
};

/* Returns 0, ENOSYS if a required symbol is missing, ETXTBSY if its code has been copied, or the
 * errno of the attach. */
static int attach_sites(const struct process_table *table, const struct tracked_process *process,
			const struct elf_file *file, const struct uprobe_site *sites,
			GPtrArray *attachments)
{
	uint64_t offsets[MAX_SITES], cookies[MAX_SITES];
	struct uprobe_set set = {process->pid, elf_file_get_fd(file), 0, offsets, cookies};

	for (const struct uprobe_site *site = sites; site->symbol; site++) {
		const struct symbol *symbol = elf_file_find_symbol(file, site->symbol);

		if (!symbol && site->is_optional)
			continue;
		if (!symbol)
			return ENOSYS;
		assert(set.count < MAX_SITES);
		offsets[set.count] = elf_file_address_to_offset(file, symbol->address);
		if (address_space_is_copied(&process->target->space, file, offsets[set.count]))
			return ETXTBSY;
		cookies[set.count++] = site->probe | site->argument << PROBE_ARGUMENT_SHIFT;
	}
	return bpf_loader_attach_uprobes(&table->loader, &set, attachments) ? 0 : errno;
}

static const char *format_attach_error(int error)
{
	if (error == ENOSYS)
		return "this build is stripped of the symbols for them";
	if (error == ETXTBSY)
		return "the process has copied their code into huge pages";
	if (error == EACCES || error == EPERM)
		return "they need CAP_SYS_ADMIN";
	return g_strerror(error);
}

/* Returns 0 if the process has exited. */
static uint64_t read_hit_count(const struct process_table *table, uint32_t pid)
{
	struct process_state state;

	return process_table_read_state(table, pid, &state) ? state.probe_hits : 0;
}

static void set_state(struct process_table *table, struct tracked_process *process,
		      enum pool_probes state)
{
	struct uprobe_manager *manager = &process->uprobes;

	manager->state = state;
	process_table_publish_config(table, process);
	manager->hit_limiter.checked_hit_count = read_hit_count(table, process->pid);
	manager->hit_limiter.checked_ns = get_monotonic_ns();
	process_table_emit(table, &(struct event){.kind = EVENT_POOL_PROBES,
						  .pid = process->pid,
						  .at_ns = manager->hit_limiter.checked_ns,
						  .probes = state});
}

static void arm_watchdog(const struct uprobe_manager *manager)
{
	g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));

	watchdog_entry_disarm(manager->watchdog_entry);
	attachment_list_fds(manager->pool_attachments, fds);
	attachment_list_fds(manager->queue_attachments, fds);
	watchdog_entry_arm(manager->watchdog_entry, fds, manager->hit_limiter.checked_hit_count);
}

/* `attachments` is one of the two arrays that the watchdog may detach. */
static void detach_watched(const struct uprobe_manager *manager, GPtrArray *attachments)
{
	watchdog_entry_disarm(manager->watchdog_entry);
	attachment_detach_all_async(attachments);
	arm_watchdog(manager);
}

/* Returns the result of attach_sites(). */
static int attach_pool_uprobes(struct process_table *table, struct tracked_process *process)
{
	const struct elf_file *libuv = process->target->libuv.elf;
	struct uprobe_manager *manager = &process->uprobes;
	int error = attach_sites(table, process, libuv, pool_sites, manager->pool_attachments);

	if (!error && !manager->queue_attachments->len)
		error = attach_sites(table, process, libuv, queue_sites,
				     manager->queue_attachments);
	if (error) {
		detach_watched(manager, manager->pool_attachments);
		detach_watched(manager, manager->queue_attachments);
	}
	set_state(table, process, error ? POOL_UNPROBED : POOL_PROBED);
	arm_watchdog(manager);
	return error;
}

static void attach_callback_uprobes(struct process_table *table, struct tracked_process *process)
{
	const struct target_process *target = process->target;
	const struct uprobe_site *sites = target_process_list_callback_uprobes(target);
	GPtrArray *attachments = process->uprobes.callback_attachments;

	if (!sites)
		return;
	int error = attach_sites(table, process, target->runtime_module->elf, sites, attachments);

	if (error) {
		symbolizer_emit_note(&table->symbolizer, process->pid,
				     "--callbacks has no probes: %s.", format_attach_error(error));
		return;
	}
	error = attach_sites(table, process, target->libuv.elf, phase_sites, attachments);
	if (error)
		symbolizer_emit_note(&table->symbolizer, process->pid,
				     "libuv's phases have no probes, so all count as poll: %s.",
				     format_attach_error(error));
}

static void report_unprobed_pool(const struct process_table *table, uint32_t pid,
				 const char *reason)
{
	symbolizer_emit_note(&table->symbolizer, pid,
			     "The pool has no probes: %s. Its figures are the threads' busy spans; "
			     "queue waits and submitters are unknown.",
			     reason);
}

void uprobe_manager_start(struct process_table *table, struct tracked_process *process)
{
	struct uprobe_manager *manager = &process->uprobes;

	if (manager->pool_attachments || !process->target->libuv.elf)
		return;
	manager->pool_attachments = g_ptr_array_new();
	manager->queue_attachments = g_ptr_array_new();
	manager->callback_attachments = g_ptr_array_new();
	manager->watchdog_entry = uprobe_watchdog_add_entry(table->watchdog, process->pid);
	if (table->uses_pool_probes) {
		int error = attach_pool_uprobes(table, process);

		if (error && error != ESRCH)
			report_unprobed_pool(table, process->pid, format_attach_error(error));
	} else {
		report_unprobed_pool(table, process->pid, "--no-pool-probes was given");
	}
	if (table->times_callbacks)
		attach_callback_uprobes(table, process);
}

static void move_elements(GPtrArray *destination, GPtrArray *source)
{
	g_ptr_array_extend(destination, source, NULL, NULL);
	g_ptr_array_set_size(source, 0);
}

/* An EVENT_SUBMIT without a task makes the analysis stop inferring submitters. */
static void emit_unknown_submitter(const struct process_table *table, uint32_t pid)
{
	process_table_emit(
		table,
		&(struct event){.kind = EVENT_SUBMIT, .pid = pid, .at_ns = get_monotonic_ns()});
}

/* Moves the pool's and the queue's attachments to `attachments`. */
static void suspend_pool_uprobes(struct process_table *table, struct tracked_process *process,
				 GPtrArray *attachments)
{
	struct uprobe_manager *manager = &process->uprobes;

	if (manager->state == POOL_UNPROBED)
		return;
	watchdog_entry_disarm(manager->watchdog_entry);
	set_state(table, process, POOL_SUSPENDED);
	emit_unknown_submitter(table, process->pid);
	move_elements(attachments, manager->pool_attachments);
	move_elements(attachments, manager->queue_attachments);
}

void uprobe_manager_count_cpu_task(struct uprobe_manager *manager)
{
	token_bucket_consume(&manager->cpu_task_bucket, manager->hit_limiter.checked_ns,
			     CPU_TASK_COST_NS);
}

void uprobe_manager_limit_rate(struct process_table *table, struct tracked_process *process,
			       uint64_t now_ns)
{
	struct uprobe_manager *manager = &process->uprobes;
	struct token_bucket *bucket = &manager->hit_limiter.bucket;

	if (manager->state == POOL_UNPROBED)
		return;
	bool is_within_limit = hit_limiter_update(&manager->hit_limiter,
						  read_hit_count(table, process->pid), now_ns);

	if (watchdog_entry_acknowledge_detach(manager->watchdog_entry)) {
		g_autoptr(GPtrArray) attachments = g_ptr_array_new();

		suspend_pool_uprobes(table, process, attachments);
		attachment_detach_all_async(attachments);
		/* The hits before the watchdog woke could otherwise take minutes to refill. */
		token_bucket_reset(bucket, now_ns, HIT_CAPACITY_NS);
		manager->suspended_until_ns = now_ns + MIN_SUSPENSION_NS;
	} else if (manager->state == POOL_PROBED && !is_within_limit) {
		set_state(table, process, POOL_SUSPENDED);
		detach_watched(manager, manager->pool_attachments);
		manager->suspended_until_ns = now_ns + MIN_SUSPENSION_NS;
	} else if (manager->state == POOL_SUSPENDED && now_ns >= manager->suspended_until_ns &&
		   token_bucket_allows(bucket, now_ns, RESUME_CONSUMED_NS)) {
		submit_stack_cache_remove_descriptors(&process->submit_stacks);
		/* A failure is reported as the state POOL_UNPROBED. */
		attach_pool_uprobes(table, process);
		token_bucket_reset(bucket, manager->hit_limiter.checked_ns, RESUME_CONSUMED_NS);
	}
	if (!token_bucket_allows(&manager->cpu_task_bucket, now_ns, CPU_TASK_CAPACITY_NS))
		manager->has_frequent_cpu_tasks = true;
	if (manager->state == POOL_SUSPENDED && manager->has_frequent_cpu_tasks &&
	    manager->queue_attachments->len) {
		detach_watched(manager, manager->queue_attachments);
		emit_unknown_submitter(table, process->pid);
	}
}

void uprobe_manager_suspend(struct process_table *table, struct tracked_process *process,
			    GPtrArray *attachments)
{
	if (!process->uprobes.pool_attachments)
		return;
	suspend_pool_uprobes(table, process, attachments);
	move_elements(attachments, process->uprobes.callback_attachments);
}

void uprobe_manager_resume(struct process_table *table, struct tracked_process *process)
{
	uprobe_manager_limit_rate(table, process, get_monotonic_ns());
	if (process->uprobes.pool_attachments && table->times_callbacks)
		attach_callback_uprobes(table, process);
}

void uprobe_manager_move_attachments(struct uprobe_manager *manager, GPtrArray *attachments)
{
	if (!manager->pool_attachments)
		return;
	watchdog_entry_remove(g_steal_pointer(&manager->watchdog_entry));
	g_ptr_array_extend_and_steal(attachments, g_steal_pointer(&manager->pool_attachments));
	g_ptr_array_extend_and_steal(attachments, g_steal_pointer(&manager->queue_attachments));
	g_ptr_array_extend_and_steal(attachments, g_steal_pointer(&manager->callback_attachments));
}

void uprobe_manager_clear(struct uprobe_manager *manager)
{
	g_autoptr(GPtrArray) attachments = g_ptr_array_new();

	uprobe_manager_move_attachments(manager, attachments);
	attachment_detach_all_async(attachments);
	*manager = (struct uprobe_manager){0};
}
