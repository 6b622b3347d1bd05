#include "report/text.h"

#include "report/format_util.h"
#include "report/formats.h"
#include "report/hotspot_facts.h"
#include "report/pool_text.h"
#include "report/reason.h"
#include "report/turn_histogram.h"

enum { BAR_COLUMNS = 40, MAX_OVER_BUDGET = 8, MAX_WITHIN_BUDGET = 4, MAX_LOOPS = 8 };
/* The worst hotspots fit the first screen of a standard terminal. */
enum { SCREEN_LINES = 24, FIRST_SCREEN_HOTSPOTS = 3 };

enum style text_get_status_style(enum status status)
{
	static const enum style styles[STATUS_COUNT] = {
		[STATUS_HEALTHY] = STYLE_GREEN,	     [STATUS_SATURATED] = STYLE_YELLOW,
		[STATUS_CPU_STARVED] = STYLE_YELLOW, [STATUS_BLOCKED] = STYLE_RED,
		[STATUS_POOL_STARVED] = STYLE_RED,   [STATUS_STOPPED] = STYLE_RED,
	};

	return styles[status];
}

void text_write_status(struct text_layout *layout, enum status status)
{
	g_autofree char *label = g_ascii_strup(status_get_name(status), -1);

	layout_printf(layout, text_get_status_style(status), "%s", label);
}

void text_write_percentiles(struct text_layout *layout, const struct histogram *histogram,
			    uint64_t max_ns)
{
	if (histogram->count)
		layout_printf(layout, STYLE_PLAIN, "   p50 %s   p99 %s",
			      format_duration(histogram_get_percentile(histogram, 50)).text,
			      format_duration(histogram_get_percentile(histogram, 99)).text);
	if (max_ns)
		layout_printf(layout, STYLE_PLAIN, "   max %s", format_duration(max_ns).text);
}

static void write_loop(struct text_layout *layout, const struct loop_summary *loop, bool is_named,
		       int name_columns)
{
	if (is_named) {
		g_autofree char *name = format_thread(loop->thread);

		layout_printf(layout, STYLE_PLAIN, "%s", name);
		layout_tab(layout, MAX(name_columns, layout->column) + 2);
	}
	layout_printf(layout, STYLE_PLAIN, "turns %s", format_count(loop->turns.count).text);
	text_write_percentiles(layout, &loop->turns, loop->longest_turn_ns);
	layout_printf(layout, STYLE_PLAIN, "   busy %s", format_percent(loop->utilization).text);
	layout_end_line(layout);
}

/* The status, and the worst loop. The script is named in the second line if the first has no room.
 */
static void write_headline(struct text_layout *layout, const struct result *result)
{
	g_autofree char *summary = format_status_summary(result);
	g_autofree char *full_subject = format_subject(result, true);
	bool has_room = layout_get_width(full_subject) +
				(int)strlen(status_get_name(result->status)) +
				layout_get_width(summary) + 4 <=
			layout->columns;
	g_autofree char *subject = format_subject(result, has_room);

	layout_printf(layout, STYLE_PLAIN, "%s: ", subject);
	text_write_status(layout, result->status);
	layout_append_item(layout, 2, STYLE_PLAIN, summary);
	layout_end_line(layout);
	if (result->loops->len)
		write_loop(layout, result_get_loop(result, 0), result->loops->len > 1 || !has_room,
			   0);
}

void text_write_loops(struct text_layout *layout, const struct result *result)
{
	guint count = layout->lists_all ? result->loops->len : MIN(result->loops->len, MAX_LOOPS);
	int name_columns = 0;

	for (guint i = 0; i < count; i++) {
		g_autofree char *name = format_thread(result_get_loop(result, i)->thread);

		name_columns = MAX(name_columns, layout_get_width(name));
	}
	layout_end_line(layout);
	for (guint i = 0; i < count; i++)
		write_loop(layout, result_get_loop(result, i), true, name_columns);
	if (result->loops->len > count) {
		layout_printf(layout, STYLE_DIM, "and %u more loops", result->loops->len - count);
		layout_end_line(layout);
	}
}

void text_write_paragraph(struct text_layout *layout, enum style style, const char *text)
{
	layout_tab(layout, TEXT_INDENT);
	layout_printf(layout, style, "%s", text);
	layout_end_line(layout);
}

/* A slice or offload verdict within the budget is shown dimmed and in lower case. */
static bool is_low_priority(const struct placement *placement)
{
	return placement->is_within_budget && placement->verdict != VERDICT_LEAVE;
}

enum style text_get_verdict_style(const struct placement *placement)
{
	static const enum style styles[] = {STYLE_GREEN, STYLE_YELLOW, STYLE_RED};

	return is_low_priority(placement) ? STYLE_DIM : styles[placement->verdict];
}

char *text_format_verdict(const struct placement *placement)
{
	const char *name = verdict_get_name(placement->verdict);

	return is_low_priority(placement) ? g_ascii_strdown(name, -1) : g_ascii_strup(name, -1);
}

void text_write_verdict(struct text_layout *layout, const struct placement *placement)
{
	g_autofree char *label = text_format_verdict(placement);

	layout_printf(layout, text_get_verdict_style(placement), "%s", label);
}

static void write_function(struct text_layout *layout, enum style style,
			   const struct thread_state *thread, const char *function,
			   const char *file, uint32_t line)
{
	g_autofree char *name = layout_truncate(function, MAX_NAME_COLUMNS);
	g_autofree char *location = format_short_location(thread, file, line, MAX_LOCATION_COLUMNS);

	layout_printf(layout, style, "%s", name);
	if (*location)
		layout_append_item(layout, 2, STYLE_PLAIN, location);
}

void text_write_frame(struct text_layout *layout, const struct thread_state *thread,
		      const struct stack *frame)
{
	write_function(layout, STYLE_PLAIN, thread, frame->function->name, frame->function->file,
		       frame->line ?: frame->function->line);
}

void text_write_culprit(struct text_layout *layout, const struct hotspot *hotspot)
{
	layout_tab(layout, TEXT_INDENT);
	write_function(layout, STYLE_BOLD, hotspot->thread, hotspot->function, hotspot->file,
		       hotspot->line);
	if (format_is_line_approximate(hotspot))
		layout_append_item(layout, 1, STYLE_PLAIN, "(approximate line)");
}

void text_write_stack(struct text_layout *layout, const struct hotspot *hotspot)
{
	for (const struct frame_info *frame = hotspot->example.duration.leaf; frame;
	     frame = frame->caller) {
		layout_printf(layout, STYLE_PLAIN, "%s",
			      frame == hotspot->example.frame ? "culprit" : "");
		layout_tab(layout, TEXT_INDENT);
		text_write_frame(layout, hotspot->thread, frame->stack);
		layout_end_line(layout);
	}
}

static void write_summary(struct text_layout *layout, const struct result *result,
			  const struct hotspot *hotspot)
{
	g_autofree char *run_summary = format_run_summary(result, hotspot);

	text_write_verdict(layout, &hotspot->placement);
	text_write_culprit(layout, hotspot);
	layout_append_item(layout, 3, STYLE_PLAIN, run_summary);
	layout_end_line(layout);
}

static void write_fact(struct text_layout *layout, const struct fact *fact)
{
	g_auto(GStrv) items = g_strsplit(fact->text, "   ", -1);

	layout_tab(layout, TEXT_INDENT);
	for (char **item = items; *item; item++)
		layout_append_item(layout, 3, fact->style, *item);
	layout_end_line(layout);
}

void text_write_hotspot(struct text_layout *layout, const struct result *result,
			const struct hotspot *hotspot, int brevity)
{
	struct hotspot_facts facts =
		hotspot_facts_build(result, hotspot, brevity, layout->columns - TEXT_INDENT);

	write_summary(layout, result, hotspot);
	for (enum fact_kind kind = 0; kind < FACT_KIND_COUNT; kind++)
		if (facts.items[kind].text)
			write_fact(layout, &facts.items[kind]);
	hotspot_facts_clear(&facts);
}

const char *text_get_status_advice(enum status status)
{
	static const char *const paragraphs[STATUS_COUNT] = {
		[STATUS_SATURATED] =
			"No one callback is to blame: events arrive faster than one loop can serve "
			"them. Add processes, or make the handlers below cheaper.",
		[STATUS_STOPPED] =
			"The process could not run: a stop signal, a debugger or a cgroup freezer "
			"held it. Find what sent that; `kill -CONT` resumes it after a signal.",
	};

	return paragraphs[status];
}

/* Writes the status and up to `hotspot_limit` hotspots over the budget. Returns the number that
 * remain. Beyond MAX_BREVITY, the blank lines go too. */
static guint write_incident(struct text_layout *layout, const struct result *result,
			    guint hotspot_limit, int brevity)
{
	const char *status_advice = text_get_status_advice(result->status);
	guint count = 0;

	write_headline(layout, result);
	if (status_advice) {
		layout_end_line(layout);
		layout_printf(layout, STYLE_PLAIN, "%s", status_advice);
		layout_end_line(layout);
	}
	for (guint i = 0; i < result->hotspots->len; i++) {
		const struct hotspot *hotspot = result->hotspots->pdata[i];

		if (hotspot->placement.is_within_budget || count++ >= hotspot_limit)
			continue;
		if (brevity <= MAX_BREVITY)
			layout_end_line(layout);
		text_write_hotspot(layout, result, hotspot, brevity);
	}
	return (guint)subtract_saturating(count, hotspot_limit);
}

/* Returns the lowest brevity with which the worst hotspots fit the first screen. */
static int select_brevity(const struct result *result, int columns)
{
	int brevity = 0;

	for (; brevity <= MAX_BREVITY; brevity++) {
		struct text_layout layout = {.columns = columns};

		write_incident(&layout, result, FIRST_SCREEN_HOTSPOTS, brevity);
		if (layout.line_count <= SCREEN_LINES)
			break;
	}
	return brevity;
}

static void write_minor_hotspots(struct text_layout *layout, const struct result *result)
{
	for (guint i = 0, count = 0; i < result->hotspots->len && count < MAX_WITHIN_BUDGET; i++) {
		const struct hotspot *hotspot = result->hotspots->pdata[i];
		bool is_negligible =
			hotspot->is_estimate &&
			compute_ratio(hotspot->stats.durations.total_ns, result->busy_ns) < 0.02;

		if (!hotspot->placement.is_within_budget || is_negligible)
			continue;
		if (!count++)
			layout_end_line(layout);
		write_summary(layout, result, hotspot);
	}
}

void text_write_start_up(struct text_layout *layout, const struct result *result)
{
	const struct loop_summary *slowest = NULL;

	for (guint i = 0; i < result->loops->len; i++)
		if (result_get_loop(result, i)->start_up.ns >
		    (slowest ? slowest->start_up.ns : result->costs.budget_ns))
			slowest = result_get_loop(result, i);
	if (!slowest)
		return;
	const struct start_up *start_up = &slowest->start_up;
	bool has_culprit = start_up->culprit && is_user_code(start_up->culprit);
	g_autofree char *name = format_thread(slowest->thread);

	layout_end_line(layout);
	layout_printf(layout, STYLE_BOLD, "start-up");
	layout_tab(layout, TEXT_INDENT);
	layout_printf(layout, STYLE_PLAIN,
		      "%s took %s%s before it could serve, which is not a stall", name,
		      start_up->is_ongoing ? "at least " : "", format_duration(start_up->ns).text);
	if (has_culprit) {
		const struct function *culprit = start_up->culprit->function;

		layout_printf(layout, STYLE_PLAIN, "; most of it in ");
		write_function(layout, STYLE_PLAIN, slowest->thread, culprit->name, culprit->file,
			       culprit->line);
	}
	layout_end_line(layout);
}

void text_write_callbacks(struct text_layout *layout, const struct result *result)
{
	const struct callbacks_event *callbacks =
		result->loops->len ? &result_get_loop(result, 0)->thread->callbacks : NULL;

	if (!callbacks || !callbacks->lengths.count)
		return;
	layout_end_line(layout);
	layout_printf(layout, STYLE_PLAIN, "callbacks %s",
		      format_count(callbacks->lengths.count).text);
	text_write_percentiles(layout, &callbacks->lengths, callbacks->lengths.max_ns);
	layout_end_line(layout);
	for (enum phase phase = 0; phase < PHASES; phase++) {
		layout_printf(layout, STYLE_PLAIN, "  %-8s %9s in %s", get_phase_name(phase),
			      format_count(callbacks->phase_callbacks[phase]).text,
			      format_duration(callbacks->phase_ns[phase]).text);
		layout_end_line(layout);
	}
}

static void write_histogram(struct text_layout *layout, const struct result *result)
{
	g_autoptr(GArray) rows = turn_histogram_list_rows(result);

	if (!rows->len)
		return;
	layout_end_line(layout);
	layout_printf(layout, STYLE_DIM, "%13s %11s   share of busy time", "turn length", "turns");
	layout_end_line(layout);
	for (guint i = 0; i < rows->len; i++) {
		const struct turn_histogram_row *row =
			&g_array_index(rows, struct turn_histogram_row, i);

		layout_printf(layout, STYLE_PLAIN, "%13s %11s  %5s ", row->label,
			      format_count(row->turn_count).text,
			      row->turn_count ? format_percent(row->share).text : "");
		for (int cell = 0; cell < (int)(row->share * BAR_COLUMNS + 0.5); cell++)
			layout_printf(layout, row->is_stall ? STYLE_RED : STYLE_PLAIN, "█");
		layout_end_line(layout);
	}
}

/* Each runtime has its own. */
static void write_offload_lines(struct text_layout *layout, const struct result *result)
{
	g_autoptr(GHashTable) written =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < result->hotspots->len; i++) {
		const struct hotspot *hotspot = result->hotspots->pdata[i];

		if (!reason_uses_offload_line(&hotspot->placement))
			continue;
		char *line = reason_format_offload_line(&hotspot->costs);

		if (g_hash_table_add(written, line)) {
			layout_printf(layout, STYLE_DIM, "%s", line);
			layout_end_line(layout);
		}
	}
}

void text_write_footer(struct text_layout *layout, const struct result *result)
{
	g_autoptr(GPtrArray) lines = format_warnings(result);
	uint64_t cpu_ns = result->tick.collector_cpu_ns;

	layout_end_line(layout);
	for (guint i = 0; i < lines->len; i++) {
		layout_printf(layout, STYLE_YELLOW, "note");
		text_write_paragraph(layout, STYLE_PLAIN, lines->pdata[i]);
	}
	write_offload_lines(layout, result);
	layout_printf(layout, STYLE_DIM,
		      "budget %s; looplat used %s of CPU while it watched (%.2f%% of a core)",
		      format_duration(result->costs.budget_ns).text, format_duration(cpu_ns).text,
		      100 * compute_ratio(cpu_ns, result->duration_ns));
	layout_end_line(layout);
}

void text_write_report(FILE *out, const struct result *result)
{
	struct text_layout layout = layout_create(out);
	guint remaining_count = write_incident(&layout, result, MAX_OVER_BUDGET,
					       select_brevity(result, layout.columns));

	if (remaining_count) {
		layout_printf(&layout, STYLE_DIM,
			      "and %u more hotspots over the budget, which --format json lists",
			      remaining_count);
		layout_end_line(&layout);
	}
	write_minor_hotspots(&layout, result);
	if (result->loops->len > 1)
		text_write_loops(&layout, result);
	pool_text_write(&layout, result);
	text_write_start_up(&layout, result);
	text_write_callbacks(&layout, result);
	write_histogram(&layout, result);
	text_write_footer(&layout, result);
}
