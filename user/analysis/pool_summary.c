#include "analysis/pool_summary.h"

const struct pool_summary *pool_summary_find(const GArray *summaries,
					     const struct thread_state *thread)
{
	for (guint i = 0; i < summaries->len; i++) {
		const struct pool_summary *summary =
			&g_array_index(summaries, struct pool_summary, i);

		if (summary->pid == thread->pid && summary->id == thread->identity.pool_id)
			return summary;
	}
	return NULL;
}

void pool_summary_init(struct pool_summary *summary, struct pool_key key)
{
	*summary = (struct pool_summary){
		.pid = key.pid,
		.id = key.id,
		.kinds = g_array_new(FALSE, TRUE, sizeof(struct task_kind)),
		.delayed_tasks = g_array_new(FALSE, TRUE, sizeof(struct delayed_task_stats))};
}

static struct task_kind *get_kind_at(const struct pool_summary *summary, guint index)
{
	return &g_array_index(summary->kinds, struct task_kind, index);
}

static struct delayed_task_stats *get_delayed_at(const struct pool_summary *summary, guint index)
{
	return &g_array_index(summary->delayed_tasks, struct delayed_task_stats, index);
}

void pool_summary_clear(struct pool_summary *summary)
{
	for (guint i = 0; i < summary->kinds->len; i++) {
		histogram_clear(&get_kind_at(summary, i)->runs);
		histogram_clear(&get_kind_at(summary, i)->waits);
	}
	for (guint i = 0; i < summary->delayed_tasks->len; i++)
		histogram_clear(&get_delayed_at(summary, i)->waits);
	g_array_unref(summary->kinds);
	g_array_unref(summary->delayed_tasks);
	histogram_clear(&summary->runs);
	histogram_clear(&summary->waits);
	histogram_clear(&summary->finished_runs);
	histogram_clear(&summary->finished_waits);
}

struct task_kind *pool_summary_get_kind(struct pool_summary *summary, const char *name)
{
	for (guint i = 0; i < summary->kinds->len; i++)
		if (get_kind_at(summary, i)->name == name)
			return get_kind_at(summary, i);
	g_array_append_val(summary->kinds, (struct task_kind){.name = name});
	return get_kind_at(summary, summary->kinds->len - 1);
}

static const struct function_info *get_owner(const struct frame_info *frame)
{
	return frame ? frame->owner : NULL;
}

struct delayed_task_stats *pool_summary_get_delayed(struct pool_summary *summary,
						    const struct frame_info *frame,
						    const char *task)
{
	for (guint i = 0; i < summary->delayed_tasks->len; i++) {
		struct delayed_task_stats *stats = get_delayed_at(summary, i);

		if (stats->task == task && get_owner(stats->frame) == get_owner(frame))
			return stats;
	}
	g_array_append_val(summary->delayed_tasks, ((struct delayed_task_stats){frame, task}));
	return get_delayed_at(summary, summary->delayed_tasks->len - 1);
}

void pool_summary_init_from(struct pool_summary *summary, const struct pool_summary *finished)
{
	pool_summary_init(summary, (struct pool_key){finished->pid, finished->id});
	summary->probes = finished->probes;
	summary->unfinished_tasks = finished->unfinished_tasks;
	histogram_merge(&summary->runs, &finished->runs);
	histogram_merge(&summary->waits, &finished->waits);
	histogram_merge(&summary->finished_runs, &finished->runs);
	histogram_merge(&summary->finished_waits, &finished->waits);
	for (guint i = 0; i < finished->kinds->len; i++) {
		const struct task_kind *source = get_kind_at(finished, i);
		struct task_kind *kind = pool_summary_get_kind(summary, source->name);

		histogram_merge(&kind->runs, &source->runs);
		histogram_merge(&kind->waits, &source->waits);
		kind->parts = source->parts;
	}
	for (guint i = 0; i < finished->delayed_tasks->len; i++) {
		const struct delayed_task_stats *source = get_delayed_at(finished, i);

		histogram_merge(
			&pool_summary_get_delayed(summary, source->frame, source->task)->waits,
			&source->waits);
	}
}

static int compare_by_run_time(const void *first, const void *second)
{
	const struct task_kind *a = first, *b = second;

	return (a->runs.total_ns < b->runs.total_ns) - (a->runs.total_ns > b->runs.total_ns);
}

static int compare_by_wait_time(const void *first, const void *second)
{
	const struct delayed_task_stats *a = first, *b = second;

	return (a->waits.total_ns < b->waits.total_ns) - (a->waits.total_ns > b->waits.total_ns);
}

void pool_summary_sort(struct pool_summary *summary)
{
	g_array_sort(summary->kinds, compare_by_run_time);
	g_array_sort(summary->delayed_tasks, compare_by_wait_time);
}
