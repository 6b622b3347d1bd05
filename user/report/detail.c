#include "report/detail.h"

#include "report/format_util.h"

enum { MAX_CPU_HOLDERS = 3 };

static char *join_detail(const char *call, const char *target)
{
	return call && target ? g_strconcat(call, ": ", target, NULL) : g_strdup(call ?: target);
}

char *format_call_detail(const struct stack_duration *example, enum cause cause, const char *child)
{
	struct frame_annotation annotation = frame_get_annotation(example->leaf);
	g_autofree char *wait = example->call ? format_blocking_call(example->call) : NULL;

	if (cause == CAUSE_HOUSEKEEPING)
		return g_steal_pointer(&wait);
	if (cause_has_flag(cause, CAUSE_IS_EXTERNAL))
		return NULL;
	if (cause == CAUSE_CPU && !(annotation.flags & (FRAME_IS_OPAQUE | FRAME_COPIES)))
		return NULL;
	return join_detail(annotation.call, cause == CAUSE_CHILD_PROCESS ? child : wait);
}

static uint64_t round_to_two_digits(uint64_t count)
{
	uint64_t unit = 1;

	while (count / unit >= 100)
		unit *= 10;
	return (count + unit / 2) / unit * unit;
}

static char *format_task_detail(const struct hotspot *hotspot)
{
	const struct stack_duration *example = &hotspot->example.duration;
	bool shows_wait = example->call && example->cause != CAUSE_LOCK &&
			  example->cause != CAUSE_HOUSEKEEPING;
	g_autofree char *wait = shows_wait ? format_blocking_call(example->call) : NULL;

	return join_detail(hotspot->task, wait);
}

static char *format_gc_detail(const struct hotspot *hotspot)
{
	const struct time_breakdown *parts = &hotspot->stats.durations.parts;
	const char *kind = parts->major_gc_ns ? "major " : "";

	if (parts->minor_gc_ns > parts->major_gc_ns)
		kind = "minor ";
	GString *text = g_string_new(hotspot->stats.durations.requested_gc_ns ? "forced " : "");
	const struct heap_usage *heap = &hotspot->thread->heap;

	g_string_append_printf(text, "%scollection", kind);
	if (parts->major_gc_ns && heap->size_bytes)
		g_string_append_printf(
			text, "; the old generation holds %s of its %s MB (%s)",
			format_count(heap->size_bytes >> 20).text,
			format_count(heap->limit_bytes >> 20).text,
			format_percent(compute_ratio(heap->size_bytes, heap->limit_bytes)).text);
	return g_string_free(text, FALSE);
}

static char *format_cpu_holders(const struct thread_state *thread)
{
	const struct cpu_holder_share *shares =
		(const struct cpu_holder_share *)thread->cpu_holders->data;
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < MIN(thread->cpu_holders->len, MAX_CPU_HOLDERS); i++) {
		g_string_append_printf(text, "%s%s%s", i ? ", " : "the CPU went to ",
				       shares[i].pid == thread->pid ? "its own thread " : "",
				       shares[i].name);
		if (shares[i].pid && shares[i].pid != thread->pid)
			g_string_append_printf(text, " %u", shares[i].pid);
		g_string_append_printf(text, " (%s)", format_duration(shares[i].wait_ns).text);
	}
	return g_string_free(text, !text->len);
}

static char *format_quota(const struct quota *quota)
{
	if (!quota->period_us)
		return NULL;
	return g_strdup_printf(
		"quota %s of a CPU: %s in every %s",
		format_percent(compute_ratio(quota->quota_us, quota->period_us)).text,
		format_duration(quota->quota_us * NS_PER_US).text,
		format_duration(quota->period_us * NS_PER_US).text);
}

char *format_hotspot_detail(const struct hotspot *hotspot)
{
	if (hotspot->task)
		return format_task_detail(hotspot);
	if (cause_has_flag(hotspot->cause, CAUSE_IS_CHAIN))
		return g_strdup_printf(
			"up to about %s %s in one turn",
			format_count(round_to_two_digits(hotspot->stats.max_step_count)).text,
			hotspot->cause == CAUSE_MICROTASKS ? "microtasks" : "callbacks");
	if (hotspot->cause == CAUSE_GC)
		return format_gc_detail(hotspot);
	if (hotspot->cause == CAUSE_CPU_WAIT)
		return format_cpu_holders(hotspot->thread);
	if (hotspot->cause == CAUSE_THROTTLED)
		return format_quota(&hotspot->thread->quota);
	if (hotspot->flags & FRAME_IS_LOADER && !hotspot->is_pause)
		return g_strdup("loading a module");
	return format_call_detail(&hotspot->example.duration, hotspot->cause, hotspot->stats.child);
}
