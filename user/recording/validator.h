/* Checks a recording's events, so that the analysis can do arithmetic on them. It guarantees:
 *
 * - EVENT_BEGIN is first and unique. Ticks and EVENT_END never precede it or an earlier tick.
 * - A timestamp is below MAX_TIMESTAMP_NS, and within MAX_CAPTURE_NS of EVENT_BEGIN in either
 *   direction. It can instead be 0 in a note, in a mark, and in a sample's `turn_start_ns`.
 * - A turn's `start_ns`, a sample's `turn_start_ns` and each mark are at most `at_ns`.
 * - A duration, a cost and a counter of looplat's own are at most MAX_CAPTURE_NS.
 * - The recording's histogram totals, histogram counts, ready counts, sample weights and finished
 *   turns' lengths add up to at most MAX_RECORDING_SUM.
 * - A note and a child have a text.
 *
 * The target's counters in a sample, and task ids, can have any value. */
#pragma once

#include "model/event.h"

#define MAX_TIMESTAMP_NS (1ULL << 60)
#define MAX_CAPTURE_NS (400 * 86400 * NS_PER_S) /* below 2^55 */
#define MAX_RECORDING_SUM (1ULL << 62)
/* Hooks on different CPUs read the clock independently, so a start can be slightly later than its
 * end and a difference slightly negative. Up to this much is corrected instead of rejected. */
#define MAX_CLOCK_SKEW_NS NS_PER_S

/* Set `sink`, and zero the rest. */
struct validator {
	const struct event_sink *sink;

	bool has_begun, has_ended;
	uint64_t begin_ns, tick_ns;
	uint64_t sum;
	GArray *early_events; /* emitted while attaching, before EVENT_BEGIN */
	const char *error;
};

/* Returns NULL, or a static description of why `event` is invalid and was not emitted. The event's
 * strings must be interned. */
const char *validator_forward_event(struct validator *validator, struct event *event);
void validator_clear(struct validator *validator);
