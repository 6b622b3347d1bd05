/* One page that works offline. Its sources are in user/report/web; this adds the data. */
#include "util/embed.h"
#include "model/id_table.h"
#include "report/formats.h"
#include "report/json.h"
#include "report/format_util.h"
#include "report/hotspot_facts.h"
#include "report/pool_text.h"
#include "report/text.h"
#include "report/turn_histogram.h"

EMBED_TEXT(page_markup, "user/report/web/page.html");
EMBED_TEXT(page_style, "user/report/web/page.css");
EMBED_TEXT(page_canvas, "user/report/web/canvas.js");
EMBED_TEXT(page_timeline, "user/report/web/timeline.js");
EMBED_TEXT(page_flame_graph, "user/report/web/flame_graph.js");
EMBED_TEXT(page_script, "user/report/web/page.js");

/* More stacks than a screen has pixels would only make the page slow to open. */
enum { MAX_STACKS = 20000 };

struct builder {
	const struct result *result;
	struct stack_ids stacks;
	struct id_table threads;
};

static json_t *serialize_owned_string(char *string)
{
	json_t *text = json_string(string);

	g_free(string);
	return text;
}

static int get_hotspot_index(const struct hotspot *hotspot)
{
	return hotspot ? (int)hotspot->index : -1;
}

static json_t *serialize_facts(const struct result *result, const struct hotspot *hotspot)
{
	struct hotspot_facts facts = hotspot_facts_build(result, hotspot, 0, 0);
	json_t *array = json_array();

	for (enum fact_kind kind = 0; kind < FACT_KIND_COUNT; kind++)
		if (facts.items[kind].text)
			json_array_append_new(array, json_pack("[ss]", facts.items[kind].name,
							       facts.items[kind].text));
	hotspot_facts_clear(&facts);
	return array;
}

static json_t *serialize_cards(const struct result *result)
{
	json_t *cards = json_array();

	for (guint i = 0; i < result->hotspots->len; i++) {
		const struct hotspot *hotspot = result->hotspots->pdata[i];
		g_autofree char *location =
			format_location(hotspot->thread, hotspot->file, hotspot->line);
		g_autofree char *run_summary = format_run_summary(result, hotspot);

		json_array_append_new(cards, json_pack("{ss ss so}", "location", location,
						       "runSummary", run_summary, "facts",
						       serialize_facts(result, hotspot)));
	}
	return cards;
}

/* The page shows these sections of the text report as they are, with a line for each paragraph. */
static json_t *serialize_sections(const struct result *result)
{
	static const struct {
		const char *id;
		void (*write)(struct text_layout *layout, const struct result *result);
	} sections[] = {{"loops", text_write_loops},
			{"pools", pool_text_write},
			{"start-up", text_write_start_up},
			{"callbacks", text_write_callbacks},
			{"notes", text_write_footer}};
	json_t *object = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
		char *text;
		size_t size;
		struct text_layout layout = {open_memstream(&text, &size), .columns = G_MAXINT / 2,
					     .lists_all = true};

		sections[i].write(&layout, result);
		fclose(layout.out);
		json_object_set_new(object, sections[i].id, json_string(g_strstrip(text)));
		free(text);
	}
	return object;
}

static json_t *serialize_histogram(const struct result *result)
{
	g_autoptr(GArray) rows = turn_histogram_list_rows(result);
	json_t *array = json_array();

	for (guint i = 0; i < rows->len; i++) {
		const struct turn_histogram_row *row =
			&g_array_index(rows, struct turn_histogram_row, i);

		json_array_append_new(array,
				      json_pack("{ss ss ss sf sb}", "label", row->label, "count",
						format_count(row->turn_count).text, "percent",
						format_percent(row->share).text, "share",
						row->share, "isStall", row->is_stall));
	}
	return array;
}

static void add_spans(struct builder *builder, json_t *spans, const GPtrArray *stalls)
{
	const struct result *result = builder->result;

	for (guint i = 0; i < stalls->len; i++) {
		const struct stall *stall = stalls->pdata[i];
		json_t *intervals = json_array();

		for (guint j = 0; j < stall->interval_count; j++) {
			const struct stack *stack = result_get_stack(result, &stall->intervals[j]);

			json_array_append_new(intervals,
					      json_pack("[io]",
							stack_ids_get_id(&builder->stacks, stack),
							json_serialize_ms(stall->intervals[j].ns)));
		}
		json_array_append_new(
			spans,
			json_pack("{si so so si sb so so}", "lane",
				  id_table_get_id(&builder->threads, stall->thread) - 1, "start",
				  json_serialize_ms(
					  subtract_saturating(stall->start_ns, result->begin_ns)),
				  "ms", json_serialize_ms(stall->ns), "hotspot",
				  get_hotspot_index(result_find_hotspot(result, stall)),
				  "isLowerBound", stall->is_ongoing || stall->is_partial, "parts",
				  serialize_owned_string(format_time_breakdown(&stall->parts)),
				  "intervals", intervals));
	}
}

static int compare_by_duration(const void *first, const void *second)
{
	const struct stack_weight *a = first, *b = second;

	return (a->ns < b->ns) - (a->ns > b->ns);
}

/* Stacks beyond the MAX_STACKS heaviest are merged into their culprit's frame, which preserves the
 * total time. */
static json_t *serialize_weights(struct builder *builder)
{
	const struct result *result = builder->result;
	g_autoptr(GArray) sorted = g_array_copy(result->weights);
	g_autofree uint64_t *merged_ns = g_new0(uint64_t, result->hotspots->len + 1);
	json_t *weights = json_array();

	g_array_sort(sorted, compare_by_duration);
	for (guint i = 0; i < sorted->len; i++) {
		const struct stack_weight *weight = &g_array_index(sorted, struct stack_weight, i);
		int hotspot = get_hotspot_index(weight->hotspot);

		if (i >= MAX_STACKS)
			merged_ns[hotspot + 1] += weight->ns;
		else
			json_array_append_new(
				weights,
				json_pack("[ioi]",
					  stack_ids_get_id(&builder->stacks, weight->stack),
					  json_serialize_ms(weight->ns), hotspot));
	}
	for (guint i = 0; i <= result->hotspots->len; i++) {
		const struct frame_info *frame =
			i ? ((const struct hotspot *)result->hotspots->pdata[i - 1])->example.frame
			  : NULL;

		if (merged_ns[i])
			json_array_append_new(
				weights, json_pack("[ioi]",
						   stack_ids_get_id(&builder->stacks,
								    frame ? frame->stack : NULL),
						   json_serialize_ms(merged_ns[i]), (int)i - 1));
	}
	return weights;
}

static void add_tables(struct builder *builder, json_t *data)
{
	json_t *lanes = json_array(), *functions = json_array(), *frames = json_array();

	for (guint i = 0; i < builder->threads.items->len; i++)
		json_array_append_new(lanes, serialize_owned_string(format_thread(
						     builder->threads.items->pdata[i])));
	for (guint i = 0; i < builder->stacks.functions.items->len; i++) {
		const struct function *function = builder->stacks.functions.items->pdata[i];

		json_array_append_new(functions,
				      json_pack("[ss?ii]", function->name, function->file,
						function->line, function->origin));
	}
	for (guint i = 0; i < builder->stacks.frames.items->len; i++) {
		const struct stack *frame = builder->stacks.frames.items->pdata[i];

		json_array_append_new(frames,
				      json_pack("[iii]",
						stack_ids_get_id(&builder->stacks, frame->caller),
						id_table_get_id(&builder->stacks.functions,
								stack_get_shown_function(frame)),
						frame->line));
	}
	json_object_update_new(data, json_pack("{so so so}", "lanes", lanes, "functions", functions,
					       "frames", frames));
}

static json_t *serialize_data(const struct result *result)
{
	struct builder builder = {.result = result};
	json_t *report = json_serialize_result(result), *spans = json_array();

	stack_ids_init(&builder.stacks);
	id_table_init(&builder.threads);
	json_object_del(report, "stalls");
	if (result->loops->len)
		id_table_get_id(&builder.threads, result_get_loop(result, 0)->thread);
	add_spans(&builder, spans, result->stalls);
	add_spans(&builder, spans, result->long_tasks);
	json_t *data = json_pack("{so so so so so so}", "report", report, "subject",
				 serialize_owned_string(format_subject(result, true)), "summary",
				 serialize_owned_string(format_status_summary(result)), "cards",
				 serialize_cards(result), "spans", spans, "weights",
				 serialize_weights(&builder));

	json_object_update_new(data, json_pack("{ss? so so sI}", "statusAdvice",
					       text_get_status_advice(result->status), "sections",
					       serialize_sections(result), "histogram",
					       serialize_histogram(result), "listedStallCount",
					       (json_int_t)result->stalls->len));
	add_tables(&builder, data);
	id_table_clear(&builder.threads);
	stack_ids_clear(&builder.stacks);
	return data;
}

/* Escapes "<", so that the data cannot close its <script> element or open a comment. */
static int write_escaped(const char *text, size_t size, void *out)
{
	for (size_t i = 0; i < size; i++)
		if (text[i] == '<')
			fputs("\\u003c", out);
		else
			putc_unlocked(text[i], out);
	return 0;
}

void html_write_report(FILE *out, const struct result *result)
{
	json_t *data = serialize_data(result);

	fprintf(out, "%s<style>\n%s</style>\n<script type=\"application/json\" id=\"data\">",
		page_markup, page_style);
	json_dump_callback(data, write_escaped, out,
			   JSON_COMPACT | JSON_REAL_PRECISION(JSON_DIGITS));
	fprintf(out, "</script>\n<script>\n%s%s%s%s</script>\n", page_canvas, page_timeline,
		page_flame_graph, page_script);
	json_decref(data);
}
