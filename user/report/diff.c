#include "report/diff.h"

#include "analysis/comparison.h"
#include "report/json.h"
#include "report/format_util.h"
#include "report/text.h"

#include <math.h>

static const struct hotspot *get_hotspot(const struct comparison *comparison)
{
	return comparison->after.hotspot ?: comparison->before.hotspot;
}

/* Own time and frequency are separate, since only the first is the code's. */
static void write_side(struct text_layout *layout, const char *label,
		       const struct comparison_side *side)
{
	const struct hotspot *hotspot = side->hotspot;

	layout_tab(layout, TEXT_INDENT);
	layout_printf(layout, STYLE_PLAIN, "%-7s ", label);
	if (hotspot)
		layout_printf(layout, STYLE_PLAIN, "%s%s a run, %s; %.*f runs a second",
			      hotspot->is_lower_bound ? "at least "
			      : hotspot->is_estimate  ? "about "
						      : "",
			      format_duration(hotspot->job.own_ns).text,
			      cause_get_name(hotspot->cause),
			      side->runs_per_s < 1 ? 2 : side->runs_per_s < 10, side->runs_per_s);
	else
		layout_printf(layout, STYLE_PLAIN, "not seen");
	if (side->excess_ns_per_s)
		layout_printf(layout, STYLE_PLAIN, "; %s past the budget each second",
			      format_duration(side->excess_ns_per_s).text);
	layout_end_line(layout);
}

static void write_status_line(struct text_layout *layout, const char *label,
			      const struct result *result)
{
	g_autofree char *summary = format_status_summary(result);

	layout_printf(layout, STYLE_DIM, "%-7s ", label);
	text_write_status(layout, result->status);
	layout_printf(layout, STYLE_PLAIN, "  %s", summary);
	layout_end_line(layout);
}

static void write_counts(struct text_layout *layout, const GArray *comparisons)
{
	const char *separator = "";

	for (enum change change = 0; change < CHANGE_COUNT; change++) {
		guint count = 0;

		for (guint i = 0; i < comparisons->len; i++)
			count += g_array_index(comparisons, struct comparison, i).change == change;
		if (count) {
			layout_printf(layout, STYLE_BOLD, "%s%u %s", separator, count,
				      change_get_name(change));
			separator = ", ";
		}
	}
	layout_printf(layout, STYLE_BOLD, "%s",
		      comparisons->len ? "" : "no hotspot is over the budget in either");
	layout_end_line(layout);
}

void diff_write_text(FILE *out, const struct result *before, const struct result *after)
{
	static const enum style styles[CHANGE_COUNT] = {STYLE_GREEN, STYLE_GREEN, STYLE_YELLOW,
							STYLE_RED,   STYLE_RED,	  STYLE_YELLOW};
	g_autoptr(GArray) comparisons = compare_results(before, after);
	struct text_layout layout = layout_create(out);

	write_counts(&layout, comparisons);
	write_status_line(&layout, "before", before);
	write_status_line(&layout, "after", after);
	for (guint i = 0; i < comparisons->len; i++) {
		const struct comparison *comparison =
			&g_array_index(comparisons, struct comparison, i);
		g_autofree char *change = g_ascii_strup(change_get_name(comparison->change), -1);

		layout_end_line(&layout);
		layout_printf(&layout, styles[comparison->change], "%s", change);
		text_write_culprit(&layout, get_hotspot(comparison));
		layout_end_line(&layout);
		write_side(&layout, "before", &comparison->before);
		write_side(&layout, "after", &comparison->after);
		if (comparison->remark)
			text_write_paragraph(&layout, STYLE_PLAIN, comparison->remark);
	}
}

static json_t *serialize_capture(const struct result *result)
{
	return json_pack("{ss so sI}", "status", status_get_name(result->status), "duration_ms",
			 json_serialize_ms(result->duration_ns), "stall_count",
			 (json_int_t)result->stall_count);
}

static json_t *serialize_side(const struct comparison_side *side)
{
	if (!side->hotspot)
		return json_null();
	json_t *object = json_serialize_hotspot(side->result, side->hotspot);

	json_object_update_new(object,
			       json_pack("{so sf so}", "own_ms",
					 json_serialize_ms(side->hotspot->job.own_ns), "runs_per_s",
					 round(side->runs_per_s * 1e4) / 1e4, "excess_ms_per_s",
					 json_serialize_ms(side->excess_ns_per_s)));
	return object;
}

void diff_write_json(FILE *out, const struct result *before, const struct result *after)
{
	g_autoptr(GArray) comparisons = compare_results(before, after);
	json_t *hotspots = json_array();

	for (guint i = 0; i < comparisons->len; i++) {
		const struct comparison *comparison =
			&g_array_index(comparisons, struct comparison, i);

		json_array_append_new(hotspots,
				      json_pack("{ss ss ss? so so}", "function",
						get_hotspot(comparison)->function, "change",
						change_get_name(comparison->change), "remark",
						comparison->remark, "before",
						serialize_side(&comparison->before), "after",
						serialize_side(&comparison->after)));
	}
	json_write_value(out,
			 json_pack("{si so so so}", "schema", JSON_SCHEMA, "before",
				   serialize_capture(before), "after", serialize_capture(after),
				   "hotspots", hotspots),
			 JSON_INDENT(2));
}
