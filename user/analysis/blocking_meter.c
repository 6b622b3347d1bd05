/* A loop that predates the capture is serving, so the own time of each stall counts. One that
 * starts during it also loads modules, and may belong to a tool such as a test runner. Its turns
 * then mix the tool's work with the user's, and only the stacks separate them. */
#include "analysis/blocking_meter.h"

#include "analysis/parameters.h"
#include "rules/packages.h"
#include "rules/runtime_advice.h"

struct metered_loop {
	struct blocking_span longest;
	bool is_in_tool;     /* its process's main script is in a package */
	char *parent_tool;   /* the main package of the process that created it, or NULL */
	bool is_tool_worker; /* it has run code of `parent_tool` */
};

struct blocking_meter {
	struct analyzer *analyzer;
	struct timeline timeline;
	GHashTable *loops;  /* struct metered_loop, by thread */
	GHashTable *chains; /* the own time of the current chain of steps, by entry function */
};

/* The part of a step that counts. */
struct counted_step {
	const struct frame_info *entry; /* NULL if no part does */
	struct blocking_span span;
};

static void free_loop(void *data)
{
	struct metered_loop *loop = data;

	g_free(loop->parent_tool);
	g_free(loop);
}

struct blocking_meter *blocking_meter_new(struct analyzer *analyzer)
{
	struct blocking_meter *meter = g_new(struct blocking_meter, 1);

	*meter = (struct blocking_meter){
		analyzer, .loops = g_hash_table_new_full(NULL, NULL, NULL, free_loop),
		.chains = g_hash_table_new(NULL, NULL)};
	timeline_init(&meter->timeline);
	return meter;
}

void blocking_meter_free(struct blocking_meter *meter)
{
	timeline_clear(&meter->timeline);
	g_hash_table_unref(meter->loops);
	g_hash_table_unref(meter->chains);
	g_free(meter);
}

static char *find_main_package(const struct analyzer *analyzer, uint32_t pid)
{
	for (guint i = analyzer->threads->len; i--;) {
		const struct thread_state *thread = analyzer->threads->pdata[i];
		const char *script = label_set_find(thread->identity.labels, LABEL_SCRIPT);

		if (thread->pid == pid && script)
			return package_find_main(thread->identity.runtime, script);
	}
	return NULL;
}

static struct metered_loop *get_loop(const struct blocking_meter *meter,
				     const struct thread_state *thread)
{
	struct metered_loop *loop = g_hash_table_lookup(meter->loops, thread);

	if (loop)
		return loop;
	g_autofree char *tool = find_main_package(meter->analyzer, thread->pid);

	loop = g_new0(struct metered_loop, 1);
	loop->is_in_tool = tool;
	loop->parent_tool =
		thread->identity.is_worker
			? g_strdup(tool)
			: find_main_package(meter->analyzer, thread->identity.parent_pid);
	g_hash_table_insert(meter->loops, (void *)thread, loop);
	return loop;
}

static bool is_module_code(const struct function_info *function)
{
	/* Vite wraps a module in an async function, which resumes after each import with no loader
	 * on the stack. The last two are its positions with and without a source map. */
	static const char *const names[] = {"(top level)", "<module>", "(anonymous:1:1)",
					    "(anonymous:1:14)", NULL};

	return function->annotation.flags & FRAME_IS_LOADER ||
	       g_strv_contains(names, function->function->name);
}

static bool runs_callbacks(const struct function_info *function)
{
	return function->annotation.flags & FRAME_IS_TRAMPOLINE ||
	       runtime_advice_find_by_file(function->function->file);
}

/* Returns the outermost frame of application code that runs in a callback; or NULL if there is
 * none, or if the stack is loading a module. */
static const struct frame_info *find_app_entry(const struct frame_info *leaf, bool is_start_up)
{
	const struct frame_info *entry = NULL, *callback_entry = NULL;

	for (const struct frame_info *frame = leaf; frame; frame = frame->caller) {
		const struct function_info *function = frame->function;

		/* A suspended function is not running, but a package that it awaits works for it.
		 */
		if (frame->stack->is_async) {
			if (!entry && function->origin == ORIGIN_APP && !is_module_code(function))
				entry = frame;
			continue;
		}
		if (is_module_code(function))
			return callback_entry;
		if (runs_callbacks(function))
			callback_entry = entry;
		/* A native program's stack does not show where its start-up ends. */
		else if (function->origin == ORIGIN_APP &&
			 !(is_start_up && function->function->flags & FUNCTION_NATIVE))
			entry = frame;
	}
	return entry;
}

/* A package that runs with no application frame on the stack works for the application, unless the
 * thread may be a tool's or a loader's. There, it does so only when it serves a request. */
static const struct frame_info *find_entry(const struct blocking_meter *meter,
					   const struct thread_state *thread,
					   const struct frame_info *leaf)
{
	bool is_start_up = meter->timeline.turn->turn.is_start_up;
	bool is_app_thread = !get_loop(meter, thread)->is_in_tool && !thread->identity.is_worker;
	const struct frame_info *entry = find_app_entry(leaf, is_start_up);

	if (entry || !leaf || is_start_up || leaf->stack_flags & (FRAME_IS_LOADER | FRAME_EXITS) ||
	    !(is_app_thread || leaf->stack_flags & (FRAME_IS_ROUTER | FRAME_READS_SOCKET)))
		return entry;
	for (const struct frame_info *frame = leaf; frame; frame = frame->caller)
		entry = is_user_code(frame->function) && !frame->stack->is_async ? frame : entry;
	return entry;
}

static bool has_package_frame(const struct frame_info *frame, const char *package)
{
	while (frame &&
	       !(frame->function->package && package_belongs_to(frame->function->package, package)))
		frame = frame->caller;
	return frame;
}

static const struct frame_info *find_blamed_frame(const struct frame_info *leaf,
						  const struct frame_info *entry)
{
	const struct frame_info *frame = leaf->candidate;

	while (frame && !(frame->tiers & TIER_APP))
		frame = frame->next_candidate;
	return frame ?: entry;
}

/* Whether a package or a router made the call, as with each test of a suite and each request. */
static bool is_dispatched(const struct frame_info *entry)
{
	const struct frame_info *caller = entry->caller;

	while (caller && (is_system_code(caller->function) || caller->stack->is_async))
		caller = caller->caller;
	return caller && (caller->function->origin == ORIGIN_LIBRARY ||
			  caller->stack_flags & FRAME_IS_ROUTER);
}

static void keep_longer(struct blocking_span *longest, struct blocking_span span)
{
	if (span.own_ns > longest->own_ns)
		*longest = span;
}

static bool has_counters(const struct sample_event *sample)
{
	return sample->callback_id || sample->callbacks_created || sample->microtasks;
}

static struct counted_step count_step(const struct blocking_meter *meter,
				      const struct thread_state *thread, const struct step *step)
{
	struct metered_loop *loop = get_loop(meter, thread);
	struct counted_step counted = {.span.thread = thread};
	uint64_t longest_ns = 0;

	for (guint i = step->first_interval; i < step->end_interval; i++) {
		const struct interval *interval = timeline_get_interval(&meter->timeline, i);

		if (!interval->sample || !is_own_time(interval))
			continue;
		const struct frame_info *leaf =
			frame_table_lookup(meter->analyzer->frames, interval->sample->event.stack);
		const struct frame_info *entry = find_entry(meter, thread, leaf);

		if (loop->parent_tool && !loop->is_tool_worker)
			loop->is_tool_worker = has_package_frame(leaf, loop->parent_tool);
		if (!entry)
			continue;
		/* Until the runtime's counters are found, one step can be many tests. */
		if (!has_counters(&interval->sample->event) && counted.entry &&
		    counted.entry->function != entry->function && is_dispatched(entry)) {
			keep_longer(&loop->longest, counted.span);
			counted.span.own_ns = longest_ns = 0;
		}
		counted.span.own_ns += interval->ns;
		if (interval->ns > longest_ns) {
			longest_ns = interval->ns;
			counted.entry = entry;
			counted.span.frame = find_blamed_frame(leaf, entry);
		}
	}
	return counted;
}

/* Steps that resume one function add up, with the unsampled time between them, until a step of a
 * tool or a new dispatch. A test runner runs many tests in one turn, which none of them controls.
 */
static void measure_turn(struct blocking_meter *meter, const struct thread_state *thread)
{
	const struct timeline *timeline = &meter->timeline;

	g_hash_table_remove_all(meter->chains);
	for (guint i = 0; i < timeline->steps->len; i++) {
		const struct step *step = &g_array_index(timeline->steps, struct step, i);
		struct counted_step counted = count_step(meter, thread, step);

		if (!counted.entry || is_dispatched(counted.entry))
			g_hash_table_remove_all(meter->chains);
		if (!counted.entry)
			continue;
		void *key = (void *)counted.entry->function;
		uint64_t chain_ns = GPOINTER_TO_SIZE(g_hash_table_lookup(meter->chains, key));

		if (chain_ns)
			counted.span.own_ns +=
				chain_ns + timeline_sum_own_ns(timeline, step[-1].end_interval,
							       step->first_interval);
		g_hash_table_insert(meter->chains, key, GSIZE_TO_POINTER(counted.span.own_ns));
		keep_longer(&get_loop(meter, thread)->longest, counted.span);
	}
}

void blocking_meter_handle_event(struct blocking_meter *meter, const struct event *event)
{
	if (event->kind != EVENT_TURN)
		return;
	const struct thread_state *thread = g_hash_table_lookup(meter->analyzer->threads_by_id,
								GUINT_TO_POINTER(event->thread));

	if (!thread || !thread->identity.is_new || thread->identity.is_pool)
		return;
	timeline_build_turn(&meter->timeline, event, thread->samples, false);
	measure_turn(meter, thread);
}

struct blocking_span blocking_meter_find_longest(const struct blocking_meter *meter,
						 const struct result *result)
{
	struct blocking_span longest = {0};

	for (guint i = 0; i < result->stalls->len; i++) {
		const struct stall *stall = result->stalls->pdata[i];
		const struct hotspot *hotspot = result_find_hotspot(result, stall);
		const struct time_breakdown *parts = &stall->parts;
		bool is_hang = stall->is_ongoing && !stall->thread->exit_ns &&
			       stall->ns > parameters.stuck_ns;

		if (!stall->thread->identity.is_new || result_is_filtered(result) || is_hang)
			keep_longer(&longest,
				    (struct blocking_span){
					    stall->thread, hotspot ? hotspot->example.frame : NULL,
					    parts->running_ns + parts->gc_ns + parts->blocked_ns});
	}
	for (guint i = 0; !result_is_filtered(result) && i < result->loops->len; i++) {
		const struct loop_summary *summary = result_get_loop(result, i);
		const struct metered_loop *loop =
			g_hash_table_lookup(meter->loops, summary->thread);

		/* A test runner's worker only takes jobs, but each job is the user's whole loop. */
		if (loop && (!summary->is_job_runner || loop->is_tool_worker))
			keep_longer(&longest, loop->longest);
	}
	return longest;
}
