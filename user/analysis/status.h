/* The status is the class with the most excess, over the loops and pools that are not healthy. */
#pragma once

#include "analysis/result.h"

/* Whether a Worker or child process does nothing but take jobs from a queue. */
bool status_is_job_runner(const struct thread_state *loop, const struct loop_totals *totals);
/* Whether the loop is short of CPU all the time, with or without stalls. */
bool status_is_loop_starved(const struct loop_summary *loop);
bool status_is_pool_starved(const struct result *result, const struct pool_summary *pool);
/* Needs the loops and pools of `result`. */
enum status status_select(const struct result *result);
