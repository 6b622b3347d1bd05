/* Initializers for the tables of struct field and struct schema. */
#pragma once

#include "recording/format.h"

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FIELD(member, ...) \
	{.offset = offsetof(struct item, member), .size = sizeof(typeof(((struct item *)0)->member)), __VA_ARGS__}
#define NUMBER(member) FIELD(member, .type = FIELD_NUMBER)
#define BOOL(member) FIELD(member, .type = FIELD_BOOL)
#define ENUM(member, table) FIELD(member, .type = FIELD_ENUM, .values = table, .value_count = G_N_ELEMENTS(table))
#define FLAGS(member, table) FIELD(member, .type = FIELD_FLAGS, .values = table, .value_count = G_N_ELEMENTS(table))
#define ID(member, item_type) FIELD(member, .type = FIELD_ID, .target = item_type)
#define TEXT(member) ID(member, ITEM_TEXT)
#define IGNORED {.type = FIELD_IGNORED}

#define HEAD NUMBER(event.at_ns), NUMBER(event.pid), NUMBER(event.thread)
#define WAITS(waits) \
	NUMBER(waits.blocked_ns), NUMBER(waits.queued_ns), NUMBER(waits.throttled_ns), \
	NUMBER(waits.stopped_ns), NUMBER(waits.gil_ns)
#define MARK(mark) NUMBER(mark.at_ns), WAITS(mark.waits)
#define STEP_END(end) MARK(end.mark), NUMBER(end.held_ns)
#define BY_PHASE(array) \
	NUMBER(array[PHASE_POLL]), NUMBER(array[PHASE_CHECK]), NUMBER(array[PHASE_TIMERS]), \
	NUMBER(array[PHASE_PREPARE])

/* Field lists that both versions start with. */
#define BEGIN_FIELDS \
	HEAD, NUMBER(event.begin.unix_ns), NUMBER(event.begin.cpus), TEXT(event.begin.hook), \
	NUMBER(event.begin.costs.budget_ns), NUMBER(event.begin.costs.leave_ns), \
	NUMBER(event.begin.costs.worker_start_ns), NUMBER(event.begin.costs.yield_ns), \
	ENUM(event.begin.costs.worker_start_source, wire_cost_sources), \
	NUMBER(event.begin.costs.process_start_ns), \
	ENUM(event.begin.costs.process_start_source, wire_cost_sources), \
	TEXT(event.begin.hints.pure), TEXT(event.begin.hints.stateful)
#define THREAD_FIELDS \
	HEAD, NUMBER(event.identity.tid), TEXT(event.identity.name), TEXT(event.identity.runtime), \
	TEXT(event.identity.version), TEXT(event.identity.directory), BOOL(event.identity.is_pool), \
	BOOL(event.identity.is_worker), BOOL(event.identity.is_new), BOOL(event.identity.has_exited), \
	NUMBER(event.identity.start_up_ns)
#define TOTALS_FIELDS \
	HEAD, NUMBER(event.totals.turns.total_ns), NUMBER(event.totals.turns.max_ns), \
	NUMBER(event.totals.ready), NUMBER(event.totals.queued_ns), NUMBER(event.totals.throttled_ns), \
	NUMBER(event.totals.quota.quota_us), NUMBER(event.totals.quota.period_us)
#define CALLBACKS_FIELDS \
	HEAD, NUMBER(event.callbacks.lengths.total_ns), NUMBER(event.callbacks.lengths.max_ns), \
	BY_PHASE(event.callbacks.phase_ns), BY_PHASE(event.callbacks.phase_callbacks)
#define TURN_FIELDS \
	HEAD, NUMBER(event.turn.start_ns), NUMBER(event.turn.ready), STEP_END(event.turn.last_step), \
	WAITS(event.turn.waits), WAITS(event.turn.wake_waits), BOOL(event.turn.is_partial), \
	BOOL(event.turn.is_ongoing), BOOL(event.turn.is_last), BOOL(event.turn.is_start_up), \
	NUMBER(event.turn.peak_ready)
#define TASK_FIELDS \
	HEAD, NUMBER(event.task.id), TEXT(event.task.operation), ID(event.task.submitter, ITEM_FRAME)
#define PROBES_FIELDS HEAD, ENUM(event.probes, wire_pool_probes)
#define TEXT_FIELDS HEAD, TEXT(event.text)
#define TICK_FIELDS \
	HEAD, NUMBER(event.tick.collector_cpu_ns), NUMBER(event.tick.lost.samples), \
	NUMBER(event.tick.lost.script_frames), NUMBER(event.tick.lost.unnamed_samples), \
	NUMBER(event.tick.lost.unnamed_frames), NUMBER(event.tick.lost.thinned_samples), \
	NUMBER(event.tick.lost.dropped_events), NUMBER(event.tick.lost.dropped_threads)

#define FIELDS(table) .fields = table, .field_count = G_N_ELEMENTS(table)
#define EVENT(event_kind, table) {ITEM_EVENT, event_kind, FIELDS(table)}
#define HISTOGRAM_EVENT(event_kind, table, member) \
	{ITEM_EVENT, event_kind, FIELDS(table), .histogram_offset = offsetof(struct item, member)}
/* NOLINTEND(bugprone-macro-parentheses) */

/* By wire value. A reader maps a value that it does not know to the first. */
static const uint32_t wire_origins[] = {ORIGIN_UNKNOWN, ORIGIN_SYSTEM, ORIGIN_RUNTIME, ORIGIN_LIBRARY, ORIGIN_APP};
static const uint32_t wire_cost_sources[] = {COST_ASSUMED, COST_CALIBRATED, COST_SEEN, COST_GIVEN};
static const uint32_t wire_pool_probes[] = {POOL_UNPROBED, POOL_PROBED, POOL_SUSPENDED};
/* clang-format on */
