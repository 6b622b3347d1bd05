#include "analysis/exercise.h"

#include "analysis/parameters.h"

struct load {
	double ready_per_s, turns_per_s;
};

static struct load measure_load(const struct result *result)
{
	struct load load = {0};

	for (guint i = 0; i < result->loops->len; i++) {
		const struct loop_summary *loop = result_get_loop(result, i);

		if (loop->is_job_runner)
			continue;
		load.ready_per_s += get_rate_per_s(loop->thread->ready, result);
		load.turns_per_s += get_rate_per_s(loop->turns.count, result);
	}
	return load;
}

static bool runs_in_timer(const struct hotspot *hotspot)
{
	return frame_get_stack_flags(hotspot->example.duration.leaf) & FRAME_RUNS_TIMERS;
}

/* Then most samples are of timers, and say little about what handled the ready events. */
static bool is_mostly_timers(const struct result *result)
{
	uint64_t timer_ns = 0, total_ns = 0;

	for (guint i = 0; i < result->hotspots->len; i++) {
		const struct hotspot *hotspot = result->hotspots->pdata[i];

		timer_ns += runs_in_timer(hotspot) ? hotspot->stats.durations.total_ns : 0;
		total_ns += hotspot->stats.durations.total_ns;
	}
	return is_majority(timer_ns, total_ns);
}

bool exercise_has_same_load(const struct hotspot *hotspot, const struct result *result,
			    const struct result *other)
{
	struct load load = measure_load(result), other_load = measure_load(other);
	double runs_per_s = get_rate_per_s(hotspot->run_count, result);

	/* Timers are not ready events. A loop that they no longer block has more turns. */
	if (runs_in_timer(hotspot) || load.ready_per_s < runs_per_s)
		return other_load.turns_per_s * NOISE_RATIO >= load.turns_per_s;
	if (other_load.ready_per_s > load.ready_per_s * NOISE_RATIO)
		return false;
	/* All events cause a pause together, whereas each run takes at least one of its own. */
	if (hotspot->is_pause)
		return other_load.ready_per_s * NOISE_RATIO >= load.ready_per_s;
	/* A fix can also save events, as a smaller response does. So a lower rate counts against it
	 * only where the samples show other work that accounts for the rest. */
	return other_load.ready_per_s + runs_per_s / 2 >
	       (is_mostly_timers(other) ? runs_per_s : load.ready_per_s);
}

/* Returns the set of the frames that are in a file with the name of `file`. */
static GHashTable *list_frames(const struct result *result, const char *file, bool skips_stalls)
{
	GHashTable *frames = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < result->weights->len; i++) {
		const struct stack_weight *weight = result_get_weight(result, i);

		if (skips_stalls && weight->hotspot && !weight->hotspot->placement.is_within_budget)
			continue;
		for (const struct stack *frame = weight->stack; frame; frame = frame->caller)
			if (is_same_file_name(frame->function->file, file))
				g_hash_table_add(frames, (void *)frame);
	}
	return frames;
}

static gboolean is_at_culprit_line(void *key, void *value, void *context)
{
	const struct stack *frame = key;
	const struct hotspot *hotspot = context;

	return (frame->line ?: frame->function->line) == hotspot->line;
}

static gboolean has_same_name(void *key, void *value, void *context)
{
	const struct stack *frame = key, *other = context;

	return g_str_equal(frame->function->name, other->function->name);
}

static gboolean has_same_lines(void *key, void *value, void *context)
{
	const struct stack *frame = key, *other = context;

	return has_same_name(key, value, context) &&
	       frame->function->line == other->function->line &&
	       frame->function->end_line == other->function->end_line;
}

static gboolean has_moved(void *key, void *value, void *other_frames)
{
	return g_hash_table_find(other_frames, has_same_name, key) &&
	       !g_hash_table_find(other_frames, has_same_lines, key);
}

/* Whether `other` ran the culprit's line, or an edited version of its file. A line that short runs
 * execute too, as a framework's does for every request, proves nothing. */
static bool has_stack_evidence(const struct hotspot *hotspot, const struct result *result,
			       const struct result *other)
{
	if (!hotspot->file)
		return false;
	g_autoptr(GHashTable) frames = list_frames(result, hotspot->file, false);
	g_autoptr(GHashTable) short_run_frames = list_frames(result, hotspot->file, true);
	g_autoptr(GHashTable) other_frames = list_frames(other, hotspot->file, false);

	return (g_hash_table_find(other_frames, is_at_culprit_line, (void *)hotspot) &&
		!g_hash_table_find(short_run_frames, is_at_culprit_line, (void *)hotspot)) ||
	       g_hash_table_find(frames, has_moved, other_frames);
}

static bool has_process(const struct result *result, const struct thread_state *thread)
{
	for (guint i = 0; i < result->loops->len; i++)
		if (result_get_loop(result, i)->thread->pid == thread->pid)
			return true;
	return false;
}

/* A process that is in both captures ran the same code, so only its input can have changed. */
bool exercise_was_triggered(const struct hotspot *hotspot, const struct result *result,
			    const struct result *other)
{
	return has_stack_evidence(hotspot, result, other) ||
	       (!has_process(other, hotspot->thread) &&
		exercise_has_same_load(hotspot, result, other));
}
