#include "report/hotspot_facts.h"

#include "model/request.h"
#include "report/advice.h"
#include "report/detail.h"
#include "report/format_util.h"
#include "report/reason.h"

enum { MAX_REQUESTS = 3, MAX_CALLERS = 2, MAX_PROCESSES = 8, BRIEF_ADVICE_LINES = 2 };

struct fact_input {
	const struct result *result;
	const struct hotspot *hotspot;
	bool is_brief;
	int columns;
};

static char *free_unless_empty(GString *text)
{
	return g_string_free(text, !text->len);
}

static void append_requests(GString *text, const struct fact_input *input)
{
	const GArray *requests = input->hotspot->requests;
	guint shown_count = MIN(requests->len, input->is_brief ? 1 : MAX_REQUESTS);

	for (guint i = 0; i < shown_count; i++) {
		const struct request_share *share =
			&g_array_index(requests, struct request_share, i);
		g_autofree char *request = request_format(share->labels);

		g_string_append_printf(text, "%s%s", i ? ", " : "while serving ", request);
		if (share->run_count < input->hotspot->run_count)
			g_string_append_printf(text, " (%s run%s)",
					       format_count(share->run_count).text,
					       get_plural_suffix(share->run_count));
	}
	if (shown_count < requests->len)
		g_string_append_printf(text, " and %u more", requests->len - shown_count);
}

/* The requests, and the nearest function of the application that awaits the culprit. */
static char *format_request(const struct fact_input *input)
{
	const struct frame_info *frame = input->hotspot->example.frame;
	GString *text = g_string_new(NULL);

	append_requests(text, input);
	while (frame && !(frame->stack->is_async && frame->tiers & TIER_APP &&
			  frame->owner != input->hotspot->culprit))
		frame = frame->next_candidate;
	if (frame) {
		g_autofree char *caller = format_frame(input->hotspot->thread, frame);
		gsize length = text->len;

		g_string_append_printf(text, "%sawaited by %s", length ? ", " : "", caller);
		if (length && input->is_brief && layout_get_width(text->str) > input->columns)
			g_string_truncate(text, length);
	}
	return free_unless_empty(text);
}

static char *format_callers(const struct fact_input *input)
{
	const struct hotspot *hotspot = input->hotspot;
	const struct function_info *callee = hotspot->culprit;
	GString *text = g_string_new(NULL);
	int count = 0;

	for (const struct frame_info *frame = hotspot->example.frame; frame && count < MAX_CALLERS;
	     frame = frame->next_candidate) {
		if (frame->owner == callee || frame->owner == hotspot->culprit ||
		    !(frame->tiers & TIER_APP) || frame->stack->is_async)
			continue;
		g_autofree char *caller = format_frame(hotspot->thread, frame);

		g_string_append_printf(text, "%sfrom %s", count++ ? "   " : "", caller);
		callee = frame->owner;
	}
	return free_unless_empty(text);
}

static char *format_callee(const struct hotspot *hotspot, const struct frame_share *callee)
{
	const struct function_info *function = callee->frame->function;
	g_autofree char *name = layout_truncate(function->function->name, MAX_NAME_COLUMNS);
	struct formatted_number share = format_percent(callee->share);

	if (function->package && !function->is_in_main_package &&
	    function->package != hotspot->package)
		return g_strdup_printf("%s %s (%s)", share.text, name, function->package);
	return g_strdup_printf("%s %s", share.text, name);
}

/* The detail, unless a callee says the same; then the callees, of which the brief form keeps those
 * that fit one line. */
static char *format_evidence(const struct fact_input *input)
{
	const struct hotspot *hotspot = input->hotspot;
	g_autofree char *detail = format_hotspot_detail(hotspot);
	guint count = hotspot->task ? 0 : hotspot->callees->len;
	const struct frame_share *callees = (const struct frame_share *)hotspot->callees->data;
	GString *text = g_string_new(detail);

	for (guint i = 0; i < count; i++)
		if (!g_strcmp0(detail, callees[i].frame->function->function->name))
			g_string_truncate(text, 0);
	for (guint i = 0; i < count; i++) {
		g_autofree char *callee = format_callee(hotspot, &callees[i]);

		if (i && input->is_brief &&
		    layout_get_width(text->str) + 3 + layout_get_width(callee) > input->columns)
			break;
		g_string_append_printf(text, "%s%s", text->len ? "   " : "", callee);
	}
	return free_unless_empty(text);
}

static char *format_breakdown(const struct fact_input *input)
{
	g_autofree char *parts = format_time_breakdown(&input->hotspot->stats.durations.parts);

	return strchr(parts, ',') && cause_get_class(input->hotspot->cause) != CLASS_CPU_WAIT
		       ? g_steal_pointer(&parts)
		       : NULL;
}

/* Returns NULL for the only loop, and for the worst one, which the report's second line names. */
static char *format_loop(const struct result *result, const struct thread_state *thread)
{
	if (result->loops->len < 2 || thread == result_get_loop(result, 0)->thread)
		return NULL;
	g_autofree char *name = format_thread(thread);

	return g_strconcat("in ", name, NULL);
}

static char *format_processes(const struct fact_input *input)
{
	const GArray *processes = input->hotspot->processes;

	if (processes->len < 2)
		return format_loop(input->result, input->hotspot->thread);
	GString *text = g_string_new(NULL);

	g_string_printf(text, "in %u processes:", processes->len);
	for (guint i = 0; i < MIN(processes->len, MAX_PROCESSES); i++) {
		const struct process_share *share =
			&g_array_index(processes, struct process_share, i);

		g_string_append_printf(text, "%s %u (%s)", i ? "," : "", share->pid,
				       format_duration(share->total_ns).text);
	}
	g_string_append(text, processes->len > MAX_PROCESSES ? ", …" : "");
	return g_string_free(text, FALSE);
}

static char *format_reason(const struct fact_input *input)
{
	const struct hotspot *hotspot = input->hotspot;

	/* Whether a worker would pay is moot for a dependency that the advice does not send to one.
	 */
	if (reason_uses_offload_line(&hotspot->placement) && hotspot->is_in_dependency &&
	    hotspot->remedy && hotspot->remedy != REMEDY_WORKER)
		return NULL;
	return reason_format_short(&hotspot->job, &hotspot->placement, &hotspot->costs);
}

static char *format_advice(const struct fact_input *input)
{
	g_auto(GStrv) sentences = advice_list_sentences(input->result, input->hotspot);
	GString *text = g_string_new(NULL);

	for (char **sentence = sentences; *sentence; sentence++) {
		gsize length = text->len;

		g_string_append_printf(text, "%s%s", length ? " " : "", *sentence);
		if (length && input->is_brief &&
		    layout_count_lines(text->str, input->columns) > BRIEF_ADVICE_LINES) {
			g_string_truncate(text, length);
			break;
		}
	}
	return free_unless_empty(text);
}

static const struct {
	const char *name;
	char *(*format)(const struct fact_input *input);
	int brevity;	     /* from which the fact is brief; 0 for never */
	bool has_brief_form; /* otherwise it is omitted */
	enum style style;
} fact_kinds[FACT_KIND_COUNT] = {
	[FACT_REQUEST] = {"request", format_request, 6, true},
	[FACT_CALLERS] = {"callers", format_callers, 5},
	[FACT_EVIDENCE] = {"evidence", format_evidence, 6, true},
	[FACT_BREAKDOWN] = {"breakdown", format_breakdown, 1, .style = STYLE_DIM},
	[FACT_PROCESSES] = {"processes", format_processes, 4},
	[FACT_REASON] = {"reason", format_reason, 2},
	[FACT_ADVICE] = {"advice", format_advice, 3, true},
};

struct hotspot_facts hotspot_facts_build(const struct result *result, const struct hotspot *hotspot,
					 int brevity, int columns)
{
	struct hotspot_facts facts;

	for (enum fact_kind kind = 0; kind < FACT_KIND_COUNT; kind++) {
		struct fact_input input = {
			result, hotspot,
			fact_kinds[kind].brevity && brevity >= fact_kinds[kind].brevity, columns};
		bool is_omitted = input.is_brief && !fact_kinds[kind].has_brief_form;

		facts.items[kind] =
			(struct fact){fact_kinds[kind].name, fact_kinds[kind].style,
				      is_omitted ? NULL : fact_kinds[kind].format(&input)};
	}
	return facts;
}

void hotspot_facts_clear(struct hotspot_facts *facts)
{
	for (enum fact_kind kind = 0; kind < FACT_KIND_COUNT; kind++)
		g_free(facts->items[kind].text);
}
