#include "report/advice.h"

#include "report/advice_context.h"
#include "report/pool_advice.h"

#include <unistd.h>

enum { MIN_SHORT_LIVED_WORKERS = 3 };

static void append_plan(const struct advice_context *context, const char *lead)
{
	const struct slice_plan *plan = &context->placement->plan;

	if (plan->count)
		append_sentence(
			context, "%s %s slices of %s, yielding with %s; that adds about %s.", lead,
			format_count(plan->count).text, format_duration(plan->slice_ns).text,
			context->runtime->yield_line, format_duration(plan->added_ns).text);
}

static void append_workers(const struct advice_context *context)
{
	guint standing = 0, short_lived = 0;

	for (guint i = 0; context->result && i < context->result->loops->len; i++) {
		const struct thread_state *thread = result_get_loop(context->result, i)->thread;

		if (thread->identity.is_worker && thread->pid == context->hotspot->thread->pid) {
			/* A loader such as tsx keeps Workers too, but runs no application code in
			 * them. */
			standing += !thread->identity.has_exited && thread->has_app_code;
			short_lived += thread->identity.has_exited && thread->identity.is_new;
		}
	}
	if (short_lived >= MIN_SHORT_LIVED_WORKERS)
		append_sentence(context,
				"This process started and ended %u workers in the capture, at %s a "
				"start: keep a pool of them instead.",
				short_lived,
				format_duration(context->result->costs.worker_start_ns).text);
	else if (standing)
		append_sentence(context,
				"This process already has %u standing worker%s: a job posted to "
				"one pays for no start.",
				standing, get_plural_suffix(standing));
}

static void advise_cpu(const struct advice_context *context)
{
	if (context->placement->verdict == VERDICT_OFFLOAD) {
		append_sentence(context,
				"Unless the work can be made cheaper or cached, move it to %s.",
				context->runtime->worker);
		append_workers(context);
		append_plan(context, "If it needs the loop's state:");
		return;
	}
	append_plan(context, "Unless the work can be made cheaper or cached, split it into");
	if (context->placement->reason == REASON_BELOW_LINE)
		append_workers(context);
}

static void advise_copy(const struct advice_context *context)
{
	append_sentence(context, "One call cannot yield: limit or paginate the value, or stream it "
				 "record by record.");
}

static void advise_regex(const struct advice_context *context)
{
	append_sentence(context,
			"Fix the pattern first: a match this long is usually backtracking over "
			"nested or overlapping repeats. Or bound the input's length.");
	append_sentence(context, "If neither can be done, run the match in %s that can be ended.",
			context->runtime->worker);
}

static const char *select_async_alternative(const struct advice_context *context)
{
	const struct runtime_advice *runtime = context->runtime;

	return (context->annotation.cause == CAUSE_CHILD_PROCESS ? runtime->async_child
								 : runtime->async_lookup)
		       ?: context->annotation.async_alternative;
}

static void advise_call(const struct advice_context *context)
{
	const struct frame_annotation *annotation = &context->annotation;

	if (annotation->async_alternative)
		append_sentence(context, "Replace %s with %s: %s.", annotation->call,
				select_async_alternative(context),
				context->job->cause == CAUSE_CHILD_PROCESS ||
						context->job->cause == CAUSE_LOCK
					? "the loop then runs during the wait"
					: "the pool is already there, so nothing has to start");
	else
		append_sentence(context,
				"Use an asynchronous form of %s if there is one. Otherwise call it "
				"less, or from %s.",
				annotation->call ?: "the call", context->runtime->thread);
}

static void advise_lock(const struct advice_context *context)
{
	if (context->annotation.flags & FRAME_AWAITS_THREAD &&
	    !context->annotation.async_alternative)
		append_sentence(
			context,
			"The loop waits for another thread, in %s. Shorten what that thread "
			"does meanwhile, or move the code that waits to %s.",
			context->annotation.call, context->runtime->thread);
	else
		advise_call(context);
}

static bool is_page_fault(const struct advice_context *context)
{
	return context->call && !context->call->syscall;
}

static void advise_housekeeping(const struct advice_context *context)
{
	if (context->call && context->call->reason == WAIT_FD_TABLE)
		append_sentence(context,
				"The kernel pauses a threaded process each time its open "
				"descriptors double. That does not recur at the same count.");
	else if (is_page_fault(context) && context->call->reason == WAIT_DISK)
		append_sentence(context, "The kernel reclaimed some of the process's memory, and "
					 "has to read it back from disk or swap. Raise its memory "
					 "limit, or lower the host's memory pressure.");
	else
		append_sentence(context, "The wait is for a lock of the kernel, the allocator or "
					 "the runtime. If it recurs, see whether the process is "
					 "short of memory, or its other threads of CPU.");
}

static void advise_sleep(const struct advice_context *context)
{
	if (context->job->is_opaque_call)
		advise_call(context);
	else
		append_sentence(context,
				"Wait with %s, so that the loop runs meanwhile. If the sleep is "
				"not yours to change, make the call from %s.",
				context->runtime->timer, context->runtime->thread);
}

static bool is_standard_stream(const struct blocking_call *call, int fd)
{
	return call && call->target != TARGET_NONE && call->fd == fd;
}

static void advise_io(const struct advice_context *context)
{
	const struct blocking_call *call = context->call;

	if (is_standard_stream(call, STDIN_FILENO))
		append_sentence(context, "The loop waits for its standard input. Read that as a "
					 "stream, so that the loop runs until the data arrives.");
	else if (context->hotspot->flags & FRAME_IS_LOGGING ||
		 is_standard_stream(call, STDOUT_FILENO) || is_standard_stream(call, STDERR_FILENO))
		append_sentence(
			context,
			"The log's reader is slower than this writer. Log less, make the reader "
			"keep up, or write through a buffer that another thread drains.");
	else if (is_page_fault(context))
		append_sentence(context, "The thread waits for memory to be read from disk or "
					 "swap. Give the process more memory, or read the mapped "
					 "file ahead of time, off the loop.");
	else
		advise_call(context);
}

static void advise_child(const struct advice_context *context)
{
	if (context->annotation.async_alternative || !context->annotation.call)
		advise_call(context);
	else
		append_sentence(context, "Starting a child copies this process's page tables, "
					 "which takes longer the larger its heap. Start fewer, or "
					 "start them from a small helper process.");
}

/* From this share of its limit, V8 aborts after four collections that free little. */
#define NEAR_HEAP_LIMIT 0.8

static void advise_gc(const struct advice_context *context)
{
	const struct time_breakdown *parts = &context->hotspot->stats.durations.parts;
	bool is_mostly_minor =
		parts->minor_gc_ns > parts->major_gc_ns && context->runtime->young_generation_flag;

	if (context->hotspot->stats.durations.requested_gc_ns) {
		append_sentence(context, "Delete the call that forces a collection: unforced, most "
					 "of this work is done off the loop.");
		return;
	}
	const struct heap_usage *heap = context->hotspot->thread ? &context->hotspot->thread->heap
								 : &(struct heap_usage){0};

	if (compute_ratio(heap->size_bytes, heap->limit_bytes) >= NEAR_HEAP_LIMIT) {
		append_sentence(context,
				"The heap is near its limit, so collections repeat and the process "
				"may abort. Look for a leak, keep less in it, or raise %s.",
				context->runtime->heap_limit_flag ?: "the limit");
		return;
	}
	if (!is_mostly_minor || parts->major_gc_ns)
		append_sentence(
			context,
			"Pauses grow with the live heap: keep less in it, look for a leak, or %s.",
			heap->size_bytes ? "allocate less, so that collections are rarer"
					 : context->runtime->old_generation_advice);
	if (is_mostly_minor)
		append_sentence(context,
				"Many young objects survive each collection. Allocate less at "
				"once, or try another %s.",
				context->runtime->young_generation_flag);
}

static void advise_microtasks(const struct advice_context *context)
{
	append_plan(context, "Run the steps in");
	append_sentence(context, "%s.", context->runtime->false_yields);
}

static void advise_burst(const struct advice_context *context)
{
	append_plan(context, "Queue the callbacks in");
	append_sentence(context, "No one callback is slow, but all were due in the same turn.");
}

static void advise_cpu_wait(const struct advice_context *context)
{
	append_sentence(context,
			"The loop was ready to run while other threads had its CPU. Move or limit "
			"those, give this process a core of its own or more weight, or add cores.");
}

static void advise_quota(const struct advice_context *context)
{
	append_sentence(context, "Raise or remove the cgroup's CPU limit. All the process's "
				 "threads spend it, the collector's and the pool's too.");
}

static void advise_gil(const struct advice_context *context)
{
	if (context->job->holds_gil)
		append_sentence(context,
				"A thread does not take this work off the loop: move it to %s.",
				context->runtime->worker);
	else
		append_sentence(context,
				"Another thread of this process was computing, and held the GIL. "
				"Move that work from its thread to a process pool.");
}

static void advise_unknown(const struct advice_context *context)
{
	const struct thread_state *thread = context->hotspot->thread;
	const char *language =
		thread ? label_set_find(thread->identity.labels, LABEL_UNREAD_LANGUAGE) : NULL;

	if (language)
		append_sentence(context,
				"looplat cannot read this runtime's %s frames: find the function "
				"with the runtime's own profiler.",
				language);
	else
		append_sentence(context, "Capture again for longer. If this recurs, see the notes "
					 "for samples that were dropped or skipped.");
}

static void (*const advisers[CAUSE_COUNT])(const struct advice_context *) = {
	[CAUSE_CPU] = advise_cpu,
	[CAUSE_JSON] = advise_copy,
	[CAUSE_REGEX] = advise_regex,
	[CAUSE_CRYPTO] = advise_call,
	[CAUSE_ZLIB] = advise_call,
	[CAUSE_SYNC_IO] = advise_io,
	[CAUSE_CHILD_PROCESS] = advise_child,
	[CAUSE_LOCK] = advise_lock,
	[CAUSE_SLEEP] = advise_sleep,
	[CAUSE_HOUSEKEEPING] = advise_housekeeping,
	[CAUSE_GIL] = advise_gil,
	[CAUSE_UNKNOWN] = advise_unknown,
	[CAUSE_GC] = advise_gc,
	[CAUSE_MICROTASKS] = advise_microtasks,
	[CAUSE_MANY_CALLBACKS] = advise_burst,
	[CAUSE_POOL_STARVED] = pool_advice_append,
	[CAUSE_CPU_WAIT] = advise_cpu_wait,
	[CAUSE_THROTTLED] = advise_quota,
};

static char *format_remedy_call(const struct hotspot *hotspot)
{
	const struct function_info *function = hotspot->remedy_frame->function;

	if (function->evidence & EVIDENCE_NEW_PATTERN)
		return g_strdup("new RegExp");
	if (function->package &&
	    (function->is_anonymous || strstr(function->function->name, "<computed>")))
		return g_strdup(function->package);
	if (function->package)
		return g_strdup_printf("%s (%s)", function->function->name, function->package);
	return g_strdup(function->function->name);
}

static void advise_reuse(const struct advice_context *context)
{
	g_autofree char *call = format_remedy_call(context->hotspot);

	append_sentence(context,
			"The time goes into building or compiling something, in %s. Do that once, "
			"outside the request or loop, and reuse the result.",
			call);
	if (g_str_has_prefix(call, "toLocale") || g_str_equal(call, "localeCompare"))
		append_sentence(context, "Each such call builds an Intl object: keep one, and call "
					 "its format or compare.");
}

static void advise_algorithm(const struct advice_context *context)
{
	append_sentence(context, "It appears to search or copy a whole collection once for each "
				 "element, which takes quadratic time. Index the collection with a "
				 "map or set, or append in place and join once.");
	append_plan(context, "If the work is all needed:");
}

static void advise_dependency(const struct advice_context *context)
{
	const struct hotspot *hotspot = context->hotspot;
	g_autofree char *call = hotspot->remedy_frame
					? format_remedy_call(hotspot)
					: g_strdup(hotspot->package ?: "a dependency");

	if (hotspot->remedy == REMEDY_ASYNC_API)
		append_sentence(context,
				"Replace %s with its asynchronous form. If that too computes on "
				"the loop, call it from %s.",
				call, context->runtime->worker);
	else if (hotspot->remedy == REMEDY_WORKER)
		append_sentence(context,
				"The time is computation inside %s. Call it from %s, or use a "
				"native implementation that runs on the pool.",
				call, context->runtime->worker);
	else
		append_sentence(context, "The time is inside %s, which cannot yield. %s", call,
				hotspot->dependency_advice);
}

static void advise_preload(const struct advice_context *context)
{
	append_sentence(context,
			"It loads a module or class on first use (a lazy require or import). Load "
			"it at start-up instead.");
}

typedef void adviser(const struct advice_context *context);

static adviser *select_adviser(const struct hotspot *hotspot)
{
	static adviser *const by_remedy[REMEDY_COUNT] = {
		[REMEDY_REUSE] = advise_reuse,
		[REMEDY_FIX_ALGORITHM] = advise_algorithm,
		[REMEDY_PRELOAD] = advise_preload,
	};
	enum reason reason = hotspot->placement.reason;

	if (by_remedy[hotspot->remedy])
		return by_remedy[hotspot->remedy];
	if (reason == REASON_COPY_COSTS)
		return advise_copy;
	if (reason == REASON_INDIVISIBLE && !cause_has_flag(hotspot->cause, CAUSE_INDIVISIBLE))
		return advise_call;
	if (reason != REASON_INDIVISIBLE && hotspot->is_in_dependency &&
	    !hotspot->placement.plan.count)
		return advise_dependency;
	return advisers[hotspot->cause];
}

static void advise_hotspot(const struct advice_context *context)
{
	const struct hotspot *hotspot = context->hotspot;

	if (hotspot->is_lower_bound && !hotspot->task && hotspot->cause == CAUSE_CPU &&
	    hotspot->job.own_ns > NS_PER_S)
		append_sentence(
			context,
			"It was not seen from end to end, so first rule out an endless loop.");
	select_adviser(hotspot)(context);
	if (hotspot->remedy == REMEDY_PRELOAD || hotspot->package)
		return;
	if (2 * hotspot->stats.microtask_chain_count > hotspot->stats.run_count &&
	    context->job->cause != CAUSE_MICROTASKS &&
	    context->placement->reason != REASON_EXTERNAL)
		append_sentence(context, "%s.", context->runtime->false_yields);
	if (hotspot->other_call && context->placement->verdict != VERDICT_LEAVE &&
	    !context->job->is_on_pool)
		append_sentence(context, "About %s of a run is in %s, which slicing cannot split.",
				format_duration(hotspot->other_call_ns).text, hotspot->other_call);
}

static bool advise_no_action(const struct advice_context *context)
{
	const struct result *result = context->result;

	if (result && result->status == STATUS_SATURATED && context->hotspot->is_estimate &&
	    !context->job->is_on_pool &&
	    context->hotspot->stats.durations.total_ns > result->busy_ns / 2)
		append_sentence(context, "Each run is short, but together they are most of the "
					 "load: make it cheaper, or add processes.");
	else if (context->placement->reason == REASON_SHORT ||
		 context->placement->reason == REASON_DELAYS_NOBODY ||
		 context->placement->reason == REASON_QUEUED_JOB)
		append_sentence(context, "Nothing to do.");
	else if (context->placement->is_within_budget)
		append_sentence(context, "Inside the budget: nothing to do until it grows.");
	return context->text->len;
}

char *advice_format_for_job(const struct job *job, const struct placement *placement,
			    const struct runtime_advice *runtime)
{
	struct advice_context context = {.text = g_string_new(NULL),
					 .job = job,
					 .placement = placement,
					 .runtime = runtime,
					 .hotspot = &(struct hotspot){0}};

	if (!advise_no_action(&context))
		advisers[job->cause](&context);
	return g_strdelimit(g_string_free(context.text, FALSE), "\n", ' ');
}

GStrv advice_list_sentences(const struct result *result, const struct hotspot *hotspot)
{
	struct advice_context context = {g_string_new(NULL),
					 &hotspot->job,
					 &hotspot->placement,
					 hotspot->runtime_advice,
					 hotspot,
					 frame_get_annotation(hotspot->example.duration.leaf),
					 hotspot->example.duration.call,
					 result};

	if (!advise_no_action(&context))
		advise_hotspot(&context);
	g_autofree char *text = g_string_free(context.text, FALSE);

	return g_strsplit(text, "\n", -1);
}

char *advice_format(const struct result *result, const struct hotspot *hotspot)
{
	g_auto(GStrv) sentences = advice_list_sentences(result, hotspot);

	return g_strjoinv(" ", sentences);
}
