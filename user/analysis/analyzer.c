#include "analysis/analyzer.h"

#include "analysis/status.h"
#include "model/request.h"
#include "rules/packages.h"

#define FIRST_NOTICE_NS (250 * NS_PER_MS)
#define NOTICE_INTERVAL_NS (900 * NS_PER_MS)
enum { MAX_NOTE_COUNT = 50 };

static void free_thread(void *data)
{
	struct thread_state *thread = data;

	histogram_clear(&thread->turns);
	histogram_clear(&thread->excluded_turns);
	histogram_clear(&thread->callbacks.lengths);
	g_array_unref(thread->samples);
	g_array_unref(thread->lock_holder_samples);
	g_array_unref(thread->cpu_holders);
	g_free(thread);
}

static int compare_pool_keys(const void *first, const void *second, void *unused)
{
	const struct pool_key *a = first, *b = second;

	if (a->pid != b->pid)
		return a->pid > b->pid ? 1 : -1;
	return (a->id > b->id) - (a->id < b->id);
}

void analyzer_init(struct analyzer *analyzer, const struct analysis_options *options,
		   struct stack_table *stacks)
{
	*analyzer = (struct analyzer){.options = *options,
				      .stacks = stacks,
				      .frames = frame_table_new(stacks),
				      .threads_by_id = g_hash_table_new(NULL, NULL),
				      .threads = g_ptr_array_new_with_free_func(free_thread),
				      .pools = g_tree_new_full(compare_pool_keys, NULL, g_free,
							       (GDestroyNotify)pool_model_free),
				      .notes = g_ptr_array_new()};
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		struct function function = {.name = cause_get_label(cause)};

		analyzer->placeholders[cause] = stack_table_push(
			stacks, NULL, stack_table_intern_function(stacks, &function), 0);
	}
	aggregator_init(&analyzer->aggregator);
	turn_context_init(&analyzer->context, &analyzer->options.costs);
}

void analyzer_clear(struct analyzer *analyzer)
{
	turn_context_clear(&analyzer->context);
	aggregator_clear(&analyzer->aggregator);
	g_ptr_array_unref(analyzer->notes);
	g_tree_unref(analyzer->pools);
	g_ptr_array_unref(analyzer->threads);
	g_hash_table_unref(analyzer->threads_by_id);
	frame_table_free(analyzer->frames);
}

/* A time filter sends a second EVENT_BEGIN where its range starts. */
static void handle_begin(struct analyzer *analyzer, const struct event *event)
{
	struct analysis_options *options = &analyzer->options;
	const struct hints *hints = &event->begin.hints;

	analyzer->begin = event_intern_begin(analyzer->stacks, &event->begin);
	analyzer->begin_ns = analyzer->now_ns = event->at_ns;
	options->costs =
		costs_merge(costs_merge(options->costs, event->begin.costs), costs_get_defaults());
	g_autofree char *ignored = g_strjoin(",", options->ignore ?: hints->ignore,
					     options->ignore ? hints->ignore : NULL, NULL);

	frame_table_set_globs(analyzer->frames, options->app ?: hints->app,
			      *ignored ? ignored : NULL);
}

static struct thread_state *add_thread(struct analyzer *analyzer, const struct event *event)
{
	struct thread_state *thread = g_new(struct thread_state, 1);

	*thread = (struct thread_state){
		.id = event->thread,
		.pid = event->pid,
		.identity.is_pool = event->identity.is_pool,
		.identity.pool_id = event->identity.pool_id,
		.start_ns = event->identity.is_new ? event->at_ns : 0,
		.samples = sample_buffer_new(),
		.lock_holder_samples = sample_buffer_new(),
		.cpu_holders = g_array_new(FALSE, FALSE, sizeof(struct cpu_holder_share))};
	g_ptr_array_add(analyzer->threads, thread);
	g_hash_table_insert(analyzer->threads_by_id, GUINT_TO_POINTER(thread->id), thread);
	return thread;
}

static void handle_thread(struct analyzer *analyzer, struct thread_state *thread,
			  const struct event *event)
{
	struct thread_event identity = event_intern_identity(analyzer->stacks, &event->identity);
	const char *script = label_set_find(identity.labels, LABEL_SCRIPT);
	g_autofree char *package = script ? package_find_main(identity.runtime, script) : NULL;

	if (package)
		frame_table_add_main_package(analyzer->frames, package);
	/* A thread never changes its role, and its exit is final. */
	identity.is_pool = thread->identity.is_pool;
	identity.pool_id = thread->identity.pool_id;
	identity.has_exited |= thread->identity.has_exited;
	thread->identity = identity;
	if (identity.has_exited) {
		thread->exit_ns = event->at_ns;
		thread->open_turn.at_ns = 0;
		g_array_unref(thread->samples);
		thread->samples = sample_buffer_new();
	}
}

static void handle_totals(struct analyzer *analyzer, struct thread_state *thread,
			  const struct event *event)
{
	histogram_merge(&thread->turns, &event->totals.turns);
	thread->ready += event->totals.ready;
	thread->queued_ns += event->totals.queued_ns;
	thread->throttled_ns += event->totals.throttled_ns;
	thread->quota = event->totals.quota;
	if (event->totals.heap.limit_bytes &&
	    event->totals.heap.size_bytes >= thread->heap.size_bytes)
		thread->heap = event->totals.heap;
}

static void handle_cpu_holder(struct analyzer *analyzer, struct thread_state *thread,
			      const struct event *event)
{
	struct cpu_holder_event holder = event->cpu_holder;

	holder.name = stack_table_intern_text(analyzer->stacks, holder.name ?: "");
	cpu_holders_add(thread->cpu_holders, &holder);
}

static void handle_callbacks(struct analyzer *analyzer, struct thread_state *thread,
			     const struct event *event)
{
	histogram_merge(&thread->callbacks.lengths, &event->callbacks.lengths);
	for (int phase = 0; phase < PHASES; phase++) {
		thread->callbacks.phase_ns[phase] += event->callbacks.phase_ns[phase];
		thread->callbacks.phase_callbacks[phase] += event->callbacks.phase_callbacks[phase];
	}
}

/* The child's exec can be reported before or after its parent falls asleep. */
static void attach_child_to_sleep(struct thread_state *thread)
{
	struct sample *sample = sample_buffer_get_last(thread->samples);

	if (sample && sample->event.call && thread->child_ns >= sample->event.turn_start_ns)
		sample->child = thread->child;
}

static bool has_app_frame(const struct frame_info *leaf)
{
	const struct frame_info *frame = leaf ? leaf->candidate : NULL;

	while (frame && !(frame->tiers & TIER_APP))
		frame = frame->next_candidate;
	return frame;
}

static void handle_sample(struct analyzer *analyzer, struct thread_state *thread,
			  const struct event *event)
{
	struct sample sample = {event->sample, event->at_ns};

	if (event->sample.is_lock_holder)
		sample.leaf = frame_table_lookup(analyzer->frames, event->sample.stack);
	if (thread->open_turn.turn.start_ns != event->sample.turn_start_ns)
		thread->open_turn.at_ns = 0;
	sample_buffer_append(event->sample.is_lock_holder ? thread->lock_holder_samples
							  : thread->samples,
			     &sample);
	attach_child_to_sleep(thread);
}

/* Each lookup is a chain of cache misses. In one loop over a turn's samples, they overlap. */
static void look_up_stacks(struct analyzer *analyzer, struct thread_state *thread)
{
	struct sample *samples = (struct sample *)thread->samples->data;

	for (guint i = 0; i < thread->samples->len; i++)
		__builtin_prefetch(samples[i].event.stack);
	for (guint i = 0; i < thread->samples->len; i++)
		samples[i].leaf = frame_table_lookup(analyzer->frames, samples[i].event.stack);
	for (guint i = 0; i < thread->samples->len; i++) {
		const struct frame_info *leaf = samples[i].leaf;

		thread->stack_flags |= frame_get_stack_flags(leaf);
		if (request_get_route(samples[i].event.labels))
			thread->stack_flags |= FRAME_READS_SOCKET;
		/* A program in a package may load a configuration file of the user's. */
		if (!thread->has_app_code && has_app_frame(leaf))
			thread->has_app_code = !leaf->has_loader_root;
	}
}

static void handle_child(struct analyzer *analyzer, struct thread_state *thread,
			 const struct event *event)
{
	thread->child = stack_table_intern_text(analyzer->stacks, event->text);
	thread->child_ns = event->at_ns;
	attach_child_to_sleep(thread);
}

static void send_notice(const struct analyzer *analyzer, const struct thread_state *loop,
			const struct stall_notice *notice)
{
	if (notice->stall.ns && !status_is_job_runner(loop, &loop->totals))
		analyzer->options.on_stall(analyzer->options.context, notice);
}

static void handle_open_turn(struct analyzer *analyzer, struct thread_state *loop,
			     const struct event *turn)
{
	struct run_aggregator aggregator;
	struct start_up start_up = loop->start_up;
	struct loop_totals totals = loop->totals;
	struct stall_notice notice = {.cause = CAUSE_UNKNOWN};

	if (!analyzer->options.on_stall || get_turn_length_ns(turn) < FIRST_NOTICE_NS ||
	    (loop->notice_ns > turn->turn.start_ns &&
	     turn->at_ns < loop->notice_ns + NOTICE_INTERVAL_NS))
		return;
	loop->notice_ns = turn->at_ns;
	aggregator_init(&aggregator);
	analyze_turn(&analyzer->context, loop, turn,
		     &(struct turn_output){&aggregator, &totals, &start_up, &notice});
	send_notice(analyzer, loop, &notice);
	aggregator_clear(&aggregator);
}

static void handle_closed_turn(struct analyzer *analyzer, struct thread_state *loop,
			       const struct event *turn)
{
	struct stall_notice notice = {.cause = CAUSE_UNKNOWN};
	struct turn_output output = {&analyzer->aggregator, &loop->totals, &loop->start_up,
				     analyzer->options.on_stall ? &notice : NULL};
	uint64_t earlier_stall_count = loop->totals.stall_count;

	/* The kernel leaves the first turn of a start-up out of its histogram itself. */
	if (!analyze_turn(&analyzer->context, loop, turn, &output) && !turn->turn.is_start_up &&
	    get_turn_length_ns(turn) > analyzer->options.costs.leave_ns)
		histogram_add(&loop->excluded_turns, get_turn_length_ns(turn));
	if (!status_is_job_runner(loop, &loop->totals))
		analyzer->stall_count += loop->totals.stall_count - earlier_stall_count;
	send_notice(analyzer, loop, &notice);
}

static void handle_turn(struct analyzer *analyzer, struct thread_state *thread,
			const struct event *event)
{
	look_up_stacks(analyzer, thread);
	thread->open_turn = event->turn.is_ongoing ? *event : (struct event){0};
	if (thread->identity.is_pool)
		return;
	if (event->turn.is_ongoing)
		handle_open_turn(analyzer, thread, event);
	else
		handle_closed_turn(analyzer, thread, event);
}

static void handle_note(struct analyzer *analyzer, const struct event *event)
{
	const char *text = stack_table_intern_text(analyzer->stacks, event->text ?: "");

	if (analyzer->notes->len < MAX_NOTE_COUNT && !g_ptr_array_find(analyzer->notes, text, NULL))
		g_ptr_array_add(analyzer->notes, (void *)text);
}

static struct pool_model *get_pool(struct analyzer *analyzer, struct pool_key key)
{
	struct pool_model *pool = g_tree_lookup(analyzer->pools, &key);

	if (!pool) {
		pool = pool_model_new(key, analyzer->stacks, analyzer->frames, &analyzer->context,
				      &analyzer->aggregator);
		g_tree_insert(analyzer->pools, g_memdup2(&key, sizeof(key)), pool);
	}
	return pool;
}

static void handle_thread_event(struct analyzer *analyzer, const struct event *event)
{
	static void (*const handlers[EVENT_KIND_COUNT])(struct analyzer *, struct thread_state *,
							const struct event *) = {
		[EVENT_THREAD] = handle_thread,
		[EVENT_TOTALS] = handle_totals,
		[EVENT_CALLBACKS] = handle_callbacks,
		[EVENT_SAMPLE] = handle_sample,
		[EVENT_TURN] = handle_turn,
		[EVENT_CHILD] = handle_child,
		[EVENT_CPU_HOLDER] = handle_cpu_holder,
	};
	struct thread_state *thread =
		g_hash_table_lookup(analyzer->threads_by_id, GUINT_TO_POINTER(event->thread));

	if (!thread && event->kind != EVENT_THREAD)
		return;
	thread = thread ?: add_thread(analyzer, event);
	if (handlers[event->kind])
		handlers[event->kind](analyzer, thread, event);
	if (thread->identity.is_pool && event->kind != EVENT_TOTALS)
		pool_model_handle_event(get_pool(analyzer, get_pool_key(thread)), thread, event);
	if (event->kind == EVENT_TURN && !event->turn.is_ongoing)
		g_array_set_size(thread->samples, 0);
}

void analyzer_handle_event(void *context, const struct event *event)
{
	struct analyzer *analyzer = context;

	if (event->kind == EVENT_BEGIN) {
		handle_begin(analyzer, event);
	} else if (event->kind == EVENT_NOTE) {
		handle_note(analyzer, event);

	} else if (event->kind == EVENT_TICK || event->kind == EVENT_END) {
		analyzer->tick = event->tick;
		analyzer->now_ns = MAX(analyzer->now_ns, event->at_ns);
	} else if (event->kind == EVENT_SUBMIT || event->kind == EVENT_POOL_PROBES) {
		pool_model_handle_event(get_pool(analyzer, (struct pool_key){event->pid}), NULL,
					event);
	} else {
		handle_thread_event(analyzer, event);
	}
}

static void restart_pools(struct analyzer *analyzer)
{
	g_autoptr(GPtrArray) exited_keys = g_ptr_array_new();
	g_autoptr(GHashTable) live_pids = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < analyzer->threads->len; i++) {
		const struct thread_state *thread = analyzer->threads->pdata[i];

		if (!thread->identity.has_exited)
			g_hash_table_add(live_pids, GUINT_TO_POINTER(thread->pid));
	}
	for (GTreeNode *node = g_tree_node_first(analyzer->pools); node;
	     node = g_tree_node_next(node)) {
		struct pool_key *key = g_tree_node_key(node);
		bool has_threads = pool_model_restart(g_tree_node_value(node), analyzer->now_ns);

		/* libuv's pool has state before its threads start, and lasts with the process. */
		if (key->id ? !has_threads
			    : !g_hash_table_contains(live_pids, GUINT_TO_POINTER(key->pid)))
			g_ptr_array_add(exited_keys, key);
	}
	for (guint i = 0; i < exited_keys->len; i++)
		g_tree_remove(analyzer->pools, exited_keys->pdata[i]);
}

void analyzer_restart(struct analyzer *analyzer)
{
	restart_pools(analyzer);
	aggregator_clear(&analyzer->aggregator);
	aggregator_init(&analyzer->aggregator);
	for (guint i = analyzer->threads->len; i--;) {
		struct thread_state *thread = analyzer->threads->pdata[i];

		histogram_clear(&thread->turns);
		histogram_clear(&thread->excluded_turns);
		thread->ready = thread->queued_ns = thread->throttled_ns = 0;
		thread->totals = (struct loop_totals){0};
		thread->heap = (struct heap_usage){0};
		g_array_set_size(thread->cpu_holders, 0);
		if (thread->identity.has_exited) {
			g_hash_table_remove(analyzer->threads_by_id, GUINT_TO_POINTER(thread->id));
			g_ptr_array_remove_index_fast(analyzer->threads, i);
		}
	}
	analyzer->begin.unix_ns += (int64_t)(analyzer->now_ns - analyzer->begin_ns);
	analyzer->begin_ns = analyzer->now_ns;
}
