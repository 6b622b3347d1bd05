/* Text shared by several formats. The caller frees each string that is not const. */
#pragma once

#include "analysis/result.h"

enum { MAX_NAME_COLUMNS = 40, MAX_LOCATION_COLUMNS = 44 };

/* "node", or a native thread's own name. Not to be freed. */
const char *format_get_program_name(const struct thread_state *thread);
/* "node 4242 (server.js)", or "node 4242 and 3 more" without `names_script` */
char *format_subject(const struct result *result, bool names_script);
/* "19 stalls in 10.0 s, worst 312 ms, loop held 55% of the time" */
char *format_status_summary(const struct result *result);
/* "node 4242 (server.js)", "worker 4250 of 4242", "pool thread 4247 of 4242" */
char *format_thread(const struct thread_state *thread);
/* "src/checksum.js:14", relative to the thread's working directory; or "" */
char *format_location(const struct thread_state *thread, const char *file, uint32_t line);
/* The same in `columns`, where possible by dropping directories: "react-dom/…/server.js:14" */
char *format_short_location(const struct thread_state *thread, const char *file, uint32_t line,
			    int columns);
/* "checksum  src/checksum.js:14". An anonymous function takes the name of the one around it. */
char *format_frame(const struct thread_state *thread, const struct frame_info *frame);
/* "19 runs, 290 ms each, cpu" */
char *format_run_summary(const struct result *result, const struct hotspot *hotspot);
/* "running 61%, blocked 39%" */
char *format_time_breakdown(const struct time_breakdown *parts);
/* Returns the report's notes: capture warnings, dropped events and skipped samples. */
GPtrArray *format_warnings(const struct result *result);

/* RFC 3339, in UTC. */
char *format_timestamp(const struct result *result, uint64_t at_ns);

/* Returns the verdict with which an export marks a hotspot's time. `hotspot` can be NULL. */
const char *format_get_verdict_name(const struct hotspot *hotspot);
/* "read /var/data/big.json" */
char *format_blocking_call(const struct blocking_call *call);

static inline bool format_is_line_approximate(const struct hotspot *hotspot)
{
	return hotspot->culprit && hotspot->example.frame &&
	       hotspot->example.frame->stack->is_approximate;
}
