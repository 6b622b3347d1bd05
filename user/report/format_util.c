#include "report/format_util.h"

#include "report/text_layout.h"
#include "rules/packages.h"

enum { MAX_SCRIPT_COLUMNS = 24 };

static const struct thread_state *find_worst_thread(const struct result *result)
{
	const struct hotspot *worst = result->hotspots->len ? result->hotspots->pdata[0] : NULL;

	if (worst && worst->stats.excess_ns)
		return worst->thread;
	return result->loops->len ? result_get_loop(result, 0)->thread : NULL;
}

const char *format_get_program_name(const struct thread_state *thread)
{
	const struct thread_event *identity = &thread->identity;

	if (!g_str_equal(identity->runtime, "native"))
		return identity->runtime;
	/* An older recording has only the thread's name. */
	return label_set_find(identity->labels, LABEL_PROGRAM) ?: identity->name;
}

/* A script in a package goes by the package's name, since most are called cli.js or index.js. A
 * process that sets its title overwrites its script's name, and goes by the title's first word. */
static char *find_script_name(const struct thread_state *thread)
{
	const struct thread_event *identity = &thread->identity;
	const char *script = label_set_find(identity->labels, LABEL_SCRIPT);

	if (script)
		return package_find_name(script) ?: g_path_get_basename(script);
	if (identity->tid != thread->pid || !*identity->name ||
	    strstr(identity->name, "MainThread") ||
	    g_str_has_prefix(identity->name, format_get_program_name(thread)))
		return NULL;
	return g_strndup(identity->name, strcspn(identity->name, " "));
}

static char *format_process(const struct thread_state *thread, bool names_script)
{
	g_autofree char *script = names_script ? find_script_name(thread) : NULL;

	if (!script)
		return g_strdup_printf("%s %u", format_get_program_name(thread), thread->pid);
	g_autofree char *name = layout_truncate(script, MAX_SCRIPT_COLUMNS);

	return g_strdup_printf("%s %u (%s)", format_get_program_name(thread), thread->pid, name);
}

char *format_subject(const struct result *result, bool names_script)
{
	const struct thread_state *thread = find_worst_thread(result);
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < result->loops->len; i++)
		g_hash_table_add(pids, GUINT_TO_POINTER(result_get_loop(result, i)->thread->pid));
	if (!thread)
		return g_strdup("no loop");
	if (g_hash_table_size(pids) <= 1)
		return format_process(thread, names_script);
	g_autofree char *process = format_process(thread, names_script);

	return g_strdup_printf("%s and %u more", process, g_hash_table_size(pids) - 1);
}

static const struct loop_summary *find_busiest_loop(const struct result *result)
{
	const struct loop_summary *busiest = NULL;

	for (guint i = 0; i < result->loops->len; i++) {
		const struct loop_summary *loop = result_get_loop(result, i);

		if (!busiest || (!loop->is_job_runner && loop->busy_ns > busiest->busy_ns))
			busiest = loop;
	}
	return busiest;
}

static char *format_pool_summary(const struct result *result)
{
	const struct pool_summary *pool = result_get_pool(result, 0);

	for (guint i = 1; i < result->pools->len; i++)
		if (result_get_pool(result, i)->starved_ns > pool->starved_ns)
			pool = result_get_pool(result, i);
	struct formatted_number duration = format_duration(result->duration_ns);
	struct formatted_number full =
		format_percent(compute_ratio(pool->full_ns, result->duration_ns));

	if (!pool->delayed_tasks->len)
		return g_strdup_printf("all %u pool threads were busy %s of %s", pool->threads,
				       full.text, duration.text);
	return g_strdup_printf("tasks waited up to %s; the pool was full %s of %s",
			       format_duration(pool->waits.max_ns).text, full.text, duration.text);
}

static char *format_stopped_summary(const struct result *result)
{
	uint64_t stopped_ns = 0;

	for (guint i = 0; i < result->loops->len; i++)
		stopped_ns = MAX(stopped_ns, result_get_loop(result, i)->totals.stopped_ns);
	return g_strdup_printf("stopped or frozen for %s of %s", format_duration(stopped_ns).text,
			       format_duration(result->duration_ns).text);
}

char *format_status_summary(const struct result *result)
{
	const struct loop_summary *loop = find_busiest_loop(result);
	struct formatted_number duration = format_duration(result->duration_ns);

	if (result->status == STATUS_POOL_STARVED)
		return format_pool_summary(result);
	if (result->status == STATUS_STOPPED)
		return format_stopped_summary(result);
	if (!result->stall_count)
		return g_strdup_printf(
			"no stalls in %s, longest turn %s, loop busy %s of the time", duration.text,
			format_duration(loop ? result_get_loop(result, 0)->longest_turn_ns : 0)
				.text,
			format_percent(loop ? loop->utilization : 0).text);
	return g_strdup_printf(
		"%s stall%s in %s, worst %s, %s held %s of the time",
		format_count(result->stall_count).text, get_plural_suffix(result->stall_count),
		duration.text, format_duration(result->longest_stall_ns).text,
		result->loops->len > 1 ? "one loop" : "loop",
		format_percent(MIN(compute_ratio(result->stalled_ns, result->duration_ns), 1))
			.text);
}

char *format_thread(const struct thread_state *thread)
{
	const struct thread_event *identity = &thread->identity;
	const char *name = identity->name;

	if (identity->tid == thread->pid)
		return format_process(thread, true);
	if (identity->is_pool)
		name = "pool thread";
	else if (identity->is_worker)
		name = "worker";
	return g_strdup_printf("%s %u of %u", name, identity->tid, thread->pid);
}

char *format_location(const struct thread_state *thread, const char *file, uint32_t line)
{
	const char *directory = thread->identity.directory;

	if (!file)
		return g_strdup("");
	if (g_str_has_prefix(file, directory) && file[strlen(directory)] == '/')
		file += strlen(directory) + 1;
	return line ? g_strdup_printf("%s:%u", file, line) : g_strdup(file);
}

/* Keeps as many of the last components of `path` as fit after `prefix`, and at least one. */
static char *drop_directories(const char *prefix, const char *path, int columns)
{
	const char *tail = path;

	while (strchr(tail, '/') &&
	       layout_get_width(prefix) + 2 * (tail != path) + layout_get_width(tail) > columns)
		tail = strchr(tail, '/') + 1;
	return g_strconcat(prefix, tail == path ? "" : "…/", tail, NULL);
}

char *format_short_location(const struct thread_state *thread, const char *file, uint32_t line,
			    int columns)
{
	g_autofree char *location = format_location(thread, file, line);

	if (layout_get_width(location) <= columns)
		return g_steal_pointer(&location);
	g_autofree char *package = package_find_name(file);
	g_autofree char *directory = package ? g_strconcat("/", package, "/", NULL) : NULL;
	const char *start = directory ? g_strrstr(location, directory) : NULL;
	const char *prefix = start ? directory + 1 : "";
	g_autofree char *shortened =
		drop_directories(prefix, start ? start + strlen(directory) : location, columns);

	if (layout_get_width(shortened) <= columns)
		return g_steal_pointer(&shortened);
	/* The file's name is too long as well. It keeps at least half of the width. */
	g_autofree char *head = layout_truncate(prefix, columns / 2);
	g_autofree char *tail =
		layout_truncate(shortened + strlen(prefix), columns - layout_get_width(head));

	return g_strconcat(head, tail, NULL);
}

char *format_frame(const struct thread_state *thread, const struct frame_info *frame)
{
	const struct function *function = frame->owner->function;
	g_autofree char *name = layout_truncate(function->name, MAX_NAME_COLUMNS);
	g_autofree char *location = format_short_location(
		thread, function->file, frame->stack->line ?: frame->stack->function->line,
		MAX_LOCATION_COLUMNS);

	return g_strconcat(name, *location ? "  " : "", location, NULL);
}

static const char *get_run_noun(const struct hotspot *hotspot)
{
	if (hotspot->job.is_on_pool)
		return "task";
	if (hotspot->job.is_queued_job)
		return "job";
	return cause_get_class(hotspot->cause) == CLASS_CPU_WAIT ? "turn" : "run";
}

static char *format_runs(const struct result *result, const struct hotspot *hotspot)
{
	uint64_t typical_ns = hotspot_get_typical_ns(hotspot),
		 max_ns = hotspot->stats.lengths.wall.max_ns;
	struct formatted_number typical = format_duration(typical_ns);
	const char *cause = cause_get_name(hotspot->cause);
	g_autofree char *count =
		g_strdup_printf("%s %s%s", format_count(hotspot->run_count).text,
				get_run_noun(hotspot), get_plural_suffix(hotspot->run_count));

	if (hotspot->is_estimate && !hotspot->job.is_on_pool)
		return g_strdup_printf(
			"%s of busy time, but about %s a run",
			format_percent(
				compute_ratio(hotspot->stats.durations.total_ns, result->busy_ns))
				.text,
			typical.text);
	if (hotspot->is_lower_bound)
		return g_strdup_printf("%s, at least %s, %s", count, format_duration(max_ns).text,
				       cause);
	/* The verdict depends on `own_ns`, so show it when most of the run is a wait. */
	if (typical_ns > 2 * hotspot->job.own_ns)
		return g_strdup_printf("%s, %s of own time in %s, %s", count,
				       format_duration(hotspot->job.own_ns).text, typical.text,
				       cause);
	if (max_ns > 2 * typical_ns)
		return g_strdup_printf("%s, %s each, up to %s, %s", count, typical.text,
				       format_duration(max_ns).text, cause);
	return g_strdup_printf("%s, %s%s, %s", count, typical.text,
			       hotspot->run_count == 1 ? "" : " each", cause);
}

char *format_run_summary(const struct result *result, const struct hotspot *hotspot)
{
	g_autofree char *runs = format_runs(result, hotspot);
	uint64_t count = hotspot->stats.waiting_count;

	if (!count)
		return g_steal_pointer(&runs);
	return g_strdup_printf("%s; %s connection%s waited", runs, format_count(count).text,
			       get_plural_suffix(count));
}

char *format_time_breakdown(const struct time_breakdown *parts)
{
	const struct {
		const char *name;
		uint64_t ns;
	} shares[] = {{"running", parts->running_ns},	  {"collecting garbage", parts->gc_ns},
		      {"blocked", parts->blocked_ns},	  {"waiting for a CPU", parts->queued_ns},
		      {"throttled", parts->throttled_ns}, {"waiting for the GIL", parts->gil_ns}};
	GString *text = g_string_new(NULL);
	uint64_t total_ns = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(shares); i++)
		total_ns += shares[i].ns;
	for (size_t i = 0; i < G_N_ELEMENTS(shares); i++)
		if (compute_ratio(shares[i].ns, total_ns) >= 0.01)
			g_string_append_printf(
				text, "%s%s %s", text->len ? ", " : "", shares[i].name,
				format_percent(compute_ratio(shares[i].ns, total_ns)).text);
	return g_string_free(text, FALSE);
}

GPtrArray *format_warnings(const struct result *result)
{
	const struct drop_counters *lost = &result->tick.lost;
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; i < result->notes->len; i++)
		g_ptr_array_add(lines, g_strdup(result->notes->pdata[i]));
	if (result_is_filtered(result))
		g_ptr_array_add(lines,
				g_strdup_printf("%s narrows the hotspots and stalls. The status is "
						"that of the whole capture.",
						result->route_filter ? "--route" : "--function"));
	if (result->costs.budget_ns < result->begin.costs.budget_ns)
		g_ptr_array_add(
			lines,
			g_strdup_printf("This was captured with a budget of %s, so only some of "
					"the shorter stalls are in it.",
					format_duration(result->begin.costs.budget_ns).text));
	if (lost->dropped_events)
		g_ptr_array_add(lines,
				g_strdup_printf("%s events were dropped, so stalls and tasks may "
						"be missing. Turn counts are complete.",
						format_count(lost->dropped_events).text));
	if (lost->dropped_threads)
		g_ptr_array_add(lines,
				g_strdup("The targets started more threads or processes than "
					 "looplat had room for; some were not measured."));
	if (lost->thinned_samples)
		g_ptr_array_add(
			lines,
			g_strdup_printf("%s samples were skipped to keep within the CPU limit.",
					format_count(lost->thinned_samples).text));
	if (100 * lost->unnamed_samples > lost->samples)
		g_ptr_array_add(lines,
				g_strdup_printf("%s of %s samples have a frame without a name.",
						format_count(lost->unnamed_samples).text,
						format_count(lost->samples).text));
	return lines;
}

char *format_timestamp(const struct result *result, uint64_t at_ns)
{
	uint64_t unix_ns = (uint64_t)result->begin.unix_ns + at_ns - result->begin_ns;
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc((gint64)(unix_ns / NS_PER_S));
	g_autofree char *text = g_date_time_format(time, "%FT%T");

	return g_strdup_printf("%s.%06uZ", text, (unsigned)(unix_ns % NS_PER_S / NS_PER_US));
}

const char *format_get_verdict_name(const struct hotspot *hotspot)
{
	return verdict_get_name(hotspot ? hotspot->placement.verdict : VERDICT_LEAVE);
}

char *format_blocking_call(const struct blocking_call *call)
{
	static const char *const streams[] = {"standard input", "standard output",
					      "standard error"};
	const char *channel = call->target == TARGET_PIPE ? "pipe" : "socket";
	const char *name = call->syscall ?: "a page fault";

	if (call->reason == WAIT_FD_TABLE)
		return g_strconcat(name, ": growing the descriptor table", NULL);
	if (call->path)
		return g_strjoin(" ", name, call->path, NULL);
	if (call->target == TARGET_NONE)
		return g_strdup(name);
	if (call->target == TARGET_FILE)
		return g_strdup_printf("%s descriptor %d", name, call->fd);
	if ((size_t)call->fd < G_N_ELEMENTS(streams))
		return g_strdup_printf("%s %s (a %s)", name, streams[call->fd], channel);
	return g_strdup_printf("%s a %s", name, channel);
}
