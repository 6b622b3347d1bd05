#include "report/pool_text.h"

#include "report/format_util.h"
#include "report/text.h"

enum { MAX_ROWS = 4 };

static void write_delayed_tasks(struct text_layout *layout, const struct result *result,
				const struct pool_summary *pool)
{
	for (guint i = 0; i < MIN(pool->delayed_tasks->len, MAX_ROWS); i++) {
		const struct delayed_task_stats *delayed =
			&g_array_index(pool->delayed_tasks, struct delayed_task_stats, i);

		layout_printf(layout, STYLE_PLAIN, "  waited");
		layout_tab(layout, TEXT_INDENT);
		if (delayed->frame && result->loops->len)
			text_write_frame(layout, result_get_loop(result, 0)->thread,
					 delayed->frame->stack);
		layout_printf(layout, STYLE_PLAIN, "%s%s × %s, up to %s",
			      delayed->frame ? "   " : "", format_count(delayed->waits.count).text,
			      delayed->task, format_duration(delayed->waits.max_ns).text);
		layout_end_line(layout);
	}
}

static void write_polled_queue(struct text_layout *layout, const struct pool_summary *pool)
{
	if (!pool->max_queue_depth)
		return;
	layout_printf(layout, STYLE_PLAIN, "  waited");
	layout_tab(layout, TEXT_INDENT);
	layout_printf(layout, STYLE_PLAIN, "about %s on average, with up to %s task%s queued",
		      format_duration(pool->mean_wait_ns).text,
		      format_count(pool->max_queue_depth).text,
		      get_plural_suffix(pool->max_queue_depth));
	layout_end_line(layout);
}

static void write_pool(struct text_layout *layout, const struct result *result,
		       const struct pool_summary *pool)
{
	layout_end_line(layout);
	layout_printf(layout, STYLE_BOLD, "%s%spool of %u", pool->name ?: "", pool->name ? " " : "",
		      pool->pid);
	layout_printf(
		layout, STYLE_PLAIN,
		"   %u threads, in effect %.1f   busy %s   full %s   %s%s %s%s", pool->threads,
		pool->effective_size, format_percent(pool->utilization).text,
		format_percent(compute_ratio(pool->full_ns, result->duration_ns)).text,
		pool->probes == POOL_SUSPENDED ? "about " : "", format_count(pool->tasks).text,
		pool->probes || pool->name ? "task" : "busy span", get_plural_suffix(pool->tasks));
	if (pool->unfinished_tasks)
		layout_printf(layout, STYLE_PLAIN, ", %u unfinished", pool->unfinished_tasks);
	layout_end_line(layout);
	for (guint i = 0; i < MIN(pool->kinds->len, MAX_ROWS); i++) {
		const struct task_kind *kind = &g_array_index(pool->kinds, struct task_kind, i);
		g_autofree char *name = layout_truncate(kind->name, 22);

		if (!kind->runs.count)
			continue;
		layout_printf(layout, STYLE_PLAIN, "  %-22s %7s", name,
			      format_count(kind->runs.count).text);
		text_write_percentiles(layout, &kind->runs, kind->runs.max_ns);
		if (kind->waits.count)
			layout_printf(
				layout, STYLE_PLAIN, "   wait p99 %s",
				format_duration(histogram_get_percentile(&kind->waits, 99)).text);
		layout_end_line(layout);
	}
	write_delayed_tasks(layout, result, pool);
	write_polled_queue(layout, pool);
}

void pool_text_write(struct text_layout *layout, const struct result *result)
{
	guint shown_count = 0;

	for (int is_starved = 1; is_starved >= 0; is_starved--)
		for (guint i = 0; i < result->pools->len; i++)
			if (result_get_pool(result, i)->tasks &&
			    !!result_get_pool(result, i)->starved_ns == is_starved &&
			    shown_count++ < MAX_ROWS)
				write_pool(layout, result, result_get_pool(result, i));
}
