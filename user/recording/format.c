#include "recording/schema_macros.h"

#include <zlib.h>

/* clang-format off */
static const uint32_t wire_function_flags[] = {FUNCTION_NATIVE, FUNCTION_NO_SYMBOL, FUNCTION_ADDON};
static const uint32_t wire_wait_reasons[] = {WAIT_INTERRUPTIBLE, WAIT_DISK, WAIT_UNINTERRUPTIBLE, WAIT_FD_TABLE};
static const uint32_t wire_wait_targets[] = {TARGET_NONE, TARGET_FILE, TARGET_PIPE, TARGET_SOCKET};

static const struct field function_fields[] = {
	TEXT(function.name), TEXT(function.file), NUMBER(function.line), NUMBER(function.end_line),
	TEXT(function.module), ENUM(function.origin, wire_origins), FLAGS(function.flags, wire_function_flags),
};

static const struct field frame_fields[] = {
	ID(frame.caller, ITEM_FRAME), ID(frame.function, ITEM_FUNCTION), NUMBER(frame.line),
	BOOL(frame.is_forwarding), BOOL(frame.is_async), BOOL(frame.is_approximate),
};

static const struct field call_fields[] = {
	TEXT(call.syscall), TEXT(call.path), NUMBER(call.fd), ENUM(call.reason, wire_wait_reasons),
	ENUM(call.target, wire_wait_targets),
};

static const struct field label_fields[] = {ID(label.next, ITEM_LABEL), TEXT(label.key), TEXT(label.value)};

/* The fields that change most often are first, which keeps the mask short. */
static const struct field sample_fields[] = {
	NUMBER(event.at_ns), ID(event.sample.stack, ITEM_FRAME), NUMBER(event.sample.weight_ns),
	NUMBER(event.sample.turn_start_ns), NUMBER(event.sample.step_serial),
	BOOL(event.sample.has_new_arguments), MARK(event.sample.step_start),
	BOOL(event.sample.is_leaf_imprecise), BOOL(event.sample.is_in_gc),
	NUMBER(event.sample.callback_id), NUMBER(event.sample.trigger_id),
	NUMBER(event.sample.callbacks_created), NUMBER(event.sample.microtasks),
	NUMBER(event.sample.reads), NUMBER(event.sample.written_bytes), NUMBER(event.sample.ready),
	WAITS(event.sample.waits), NUMBER(event.thread), NUMBER(event.pid),
	ID(event.sample.call, ITEM_CALL), ID(event.sample.labels, ITEM_LABEL),
	NUMBER(event.sample.hidden_callbacks), STEP_END(event.sample.previous_step),
	BOOL(event.sample.is_lock_holder),
};

static const struct field begin_fields[] = {
	BEGIN_FIELDS, TEXT(event.begin.hints.app), TEXT(event.begin.hints.ignore),
	NUMBER(event.begin.costs.hand_off_ns), ENUM(event.begin.costs.hand_off_source, wire_cost_sources),
};
static const struct field thread_fields[] = {
	THREAD_FIELDS, NUMBER(event.identity.parent_pid), ID(event.identity.labels, ITEM_LABEL),
	NUMBER(event.identity.pool_id), TEXT(event.identity.pool_name),
};
static const struct field totals_fields[] = {
	TOTALS_FIELDS, NUMBER(event.totals.turns.min_ns), NUMBER(event.totals.heap.size_bytes),
	NUMBER(event.totals.heap.limit_bytes),
};
static const struct field callbacks_fields[] = {CALLBACKS_FIELDS, NUMBER(event.callbacks.lengths.min_ns)};
static const struct field turn_fields[] = {TURN_FIELDS, NUMBER(event.turn.waiting_count)};
static const struct field cpu_holder_fields[] = {
	HEAD, NUMBER(event.cpu_holder.wait_ns), TEXT(event.cpu_holder.name), NUMBER(event.cpu_holder.pid),
};
static const struct field task_fields[] = {TASK_FIELDS, BOOL(event.task.is_dns)};
static const struct field probes_fields[] = {PROBES_FIELDS};
static const struct field queue_fields[] = {HEAD, NUMBER(event.queue.max_threads), NUMBER(event.queue.depth)};
static const struct field text_fields[] = {TEXT_FIELDS};
static const struct field tick_fields[] = {TICK_FIELDS};

static const struct schema schemas[] = {
	[0] = {ITEM_CHECKPOINT},
	[1] = {ITEM_TEXT},
	[2] = {ITEM_FUNCTION, FIELDS(function_fields)},
	[3] = {ITEM_FRAME, FIELDS(frame_fields)},
	[4] = EVENT(EVENT_BEGIN, begin_fields),
	[5] = EVENT(EVENT_THREAD, thread_fields),
	[6] = HISTOGRAM_EVENT(EVENT_TOTALS, totals_fields, event.totals.turns),
	[7] = HISTOGRAM_EVENT(EVENT_CALLBACKS, callbacks_fields, event.callbacks.lengths),
	[8] = EVENT(EVENT_SAMPLE, sample_fields),
	[9] = EVENT(EVENT_TURN, turn_fields),
	[10] = EVENT(EVENT_CHILD, text_fields),
	[11] = EVENT(EVENT_SUBMIT, task_fields),
	[12] = EVENT(EVENT_TASK_START, task_fields),
	[13] = EVENT(EVENT_POOL_PROBES, probes_fields),
	[14] = EVENT(EVENT_NOTE, text_fields),
	[15] = EVENT(EVENT_TICK, tick_fields),
	[16] = EVENT(EVENT_END, tick_fields),
	[17] = {ITEM_CALL, FIELDS(call_fields)},
	[18] = {ITEM_LABEL, FIELDS(label_fields)},
	[19] = EVENT(EVENT_POOL_QUEUE, queue_fields),
	[20] = EVENT(EVENT_CPU_HOLDER, cpu_holder_fields),
};
/* clang-format on */

_Static_assert(G_N_ELEMENTS(schemas) == DEFINITION_TYPE_COUNT + 1 + EVENT_KIND_COUNT &&
		       G_N_ELEMENTS(schemas) <= MAX_TAG_COUNT,
	       "each item type and event kind needs a tag");
_Static_assert(G_N_ELEMENTS(sample_fields) <= MAX_FIELD_COUNT, "the mask has 64 bits");
_Static_assert(G_N_ELEMENTS(wire_origins) == ORIGIN_COUNT &&
		       G_N_ELEMENTS(wire_cost_sources) == COST_SOURCE_COUNT &&
		       G_N_ELEMENTS(wire_wait_reasons) == WAIT_REASON_COUNT &&
		       G_N_ELEMENTS(wire_wait_targets) == TARGET_COUNT && PHASES == 4,
	       "each enumerator needs a wire value");

const struct format_version format_v3 = {schemas, G_N_ELEMENTS(schemas), .has_item_sizes = true};

struct recording_header make_recording_header(uint32_t version)
{
	return (struct recording_header){RECORDING_MAGIC, version, ~version};
}

struct block_header make_block_header(const uint8_t *items, uint32_t size)
{
	return (struct block_header){size, ~size, (uint32_t)crc32(0, items, size)};
}
