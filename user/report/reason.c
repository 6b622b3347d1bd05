#include "report/reason.h"

static const char *get_purity_sentence(const struct job *job)
{
	return job->purity == PURITY_ASSUMED ? "Assumed pure." : "Pure, by --pure.";
}

char *reason_format_short(const struct job *job, const struct placement *placement,
			  const struct costs *costs)
{
	static const char *const sentences[REASON_COUNT] = {
		[REASON_QUEUED_JOB] = "Its worker only takes jobs, so it delays no loop.",
		[REASON_NO_EVIDENCE] = "No sample shows what ran.",
		[REASON_EXTERNAL] =
			"The time is not the code's, so neither slicing nor offloading helps.",
		[REASON_HOLDS_GIL] = "It runs on another thread, but the loop waits for its GIL.",
		[REASON_INDIVISIBLE] = "It sits in a call that cannot be split.",
		[REASON_COPY_COSTS] =
			"Copying its data to a worker would cost as much as the work.",
		[REASON_ALREADY_STEPS] =
			"It is already a chain of small steps, but all of them run in one turn.",
		[REASON_ALREADY_IN_WORKER] =
			"It already runs in a worker, and holds that worker's loop.",
		[REASON_BELOW_LINE] = "A worker would cost more than the job.",
		[REASON_DELAYS_NOBODY] = "Its tasks keep no others waiting.",
		[REASON_DIVISIBLE_TASK] =
			"Its tasks hold the pool's threads while others wait, and can be split.",
		[REASON_INDIVISIBLE_TASK] =
			"Its tasks hold the pool's threads while others wait, and cannot be split.",
	};

	switch (placement->reason) {
	case REASON_SHORT:
		return g_strdup_printf("At most %s a run: fixing it costs more than it gains.",
				       format_duration(costs->leave_ns).text);
	case REASON_NEEDS_STATE:
		return g_strdup_printf(
			"It needs the loop's state (%s), and a worker sees only copies.",
			job->purity == STATE_SEEN ? "it wrote or scheduled work as it ran"
						  : "--stateful");
	case REASON_PAYS_FOR_WORKER:
		return g_strconcat("It is long enough to pay for a worker. ",
				   get_purity_sentence(job), NULL);
	default:
		return g_strdup(sentences[placement->reason]);
	}
}

bool reason_uses_offload_line(const struct placement *placement)
{
	return placement->reason == REASON_PAYS_FOR_WORKER ||
	       placement->reason == REASON_BELOW_LINE;
}

char *reason_format_offload_line(const struct costs *costs)
{
	static const char *const sources[] = {
		[COST_ASSUMED] = "assumed; `looplat calibrate` measures it",
		[COST_CALIBRATED] = "from `looplat calibrate`",
		[COST_SEEN] = "seen in the target",
		[COST_GIVEN] = "from --worker-start",
	};

	return g_strdup_printf(
		"%s offload line (%s %s, %s)", format_duration(get_offload_line_ns(costs)).text,
		costs->is_worker_running ? "a hand-off to an executor takes" : "a worker starts in",
		format_duration(costs->worker_start_ns).text, sources[costs->worker_start_source]);
}

char *reason_format(const struct job *job, const struct placement *placement,
		    const struct costs *costs)
{
	if (!reason_uses_offload_line(placement))
		return reason_format_short(job, placement, costs);
	g_autofree char *line = reason_format_offload_line(costs);

	if (placement->reason == REASON_BELOW_LINE)
		return g_strdup_printf("Below the %s: a worker would cost more than the job.",
				       line);
	return g_strdup_printf("Above the %s. %s", line, get_purity_sentence(job));
}
