/* The writer and the decoder. */
#include "recording_util.h"

#define BEGIN_NS (1ULL << 50)
#define REPLAY_ITEMS(result, version, ...)                            \
	replay_items(result, version, (const uint8_t[]){__VA_ARGS__}, \
		     sizeof((uint8_t[]){__VA_ARGS__}))

static const char *make_text(struct stack_table *stacks)
{
	return stack_table_intern_text(stacks, (char[]){(char)g_random_int_range('a', 'z'), 0});
}

static const struct stack *make_stack(struct stack_table *stacks)
{
	const struct stack *stack = NULL;

	for (int depth = g_random_int_range(0, 4); depth; depth--) {
		struct function function = {
			make_text(stacks),	 make_text(stacks),
			g_random_int(),		 g_random_int(),
			make_text(stacks),	 g_random_int_range(0, ORIGIN_COUNT),
			g_random_int_range(0, 8)};

		stack = stack_table_intern_frame(
			stacks,
			&(struct stack){stack, stack_table_intern_function(stacks, &function),
					g_random_int(), g_random_boolean(), g_random_boolean()});
	}
	return stack;
}

static const struct label_set *make_labels(struct stack_table *stacks)
{
	const struct label_set *labels = NULL;

	for (int count = g_random_int_range(0, 4); count; count--)
		labels =
			stack_table_add_label(stacks, labels, make_text(stacks), make_text(stacks));
	return labels;
}

static struct waits make_waits(void)
{
	return (struct waits){random_ns(), random_ns(), random_ns(), random_ns(), random_ns()};
}

static struct run_end make_step_end(void)
{
	return (struct run_end){{random_ns(), make_waits()}, random_ns()};
}

static uint64_t make_uint64(void)
{
	return (uint64_t)g_random_int() << 32 | g_random_int();
}

/* Initializers are positional, so that they set every member. */
static struct sample_event make_sample(struct stack_table *stacks)
{
	struct blocking_call call = {
		make_text(stacks), g_random_boolean() ? make_text(stacks) : NULL,
		g_random_int_range(-1, 9), g_random_int_range(0, WAIT_REASON_COUNT),
		g_random_int_range(0, TARGET_COUNT)};

	/* clang-format off */
	return (struct sample_event){
		make_stack(stacks), g_random_boolean() ? stack_table_intern_call(stacks, &call) : NULL,
		make_labels(stacks), random_ns(), random_ns(), make_waits(), make_step_end().mark,
		make_step_end(), g_random_int(), g_random_int(), g_random_int(),
		make_uint64(), make_uint64(), make_uint64(), make_uint64(), make_uint64(), make_uint64(),
		g_random_boolean(), g_random_boolean(), g_random_boolean(), g_random_boolean()};
	/* clang-format on */
}

/* clang-format off */
static void fill_event(struct stack_table *stacks, struct event *event)
{
	switch (event->kind) {
	case EVENT_BEGIN:
		event->begin = (struct begin_event){(int64_t)random_ns(),
			{random_ns(), random_ns(), random_ns(), random_ns(), COST_GIVEN, random_ns(), COST_SEEN},
			{make_text(stacks), make_text(stacks), make_text(stacks), make_text(stacks)},
			g_random_int(), make_text(stacks)};
		break;
	case EVENT_THREAD:
		event->identity = (struct thread_event){g_random_int(), g_random_int(), make_text(stacks),
			make_text(stacks), make_text(stacks), make_text(stacks), make_labels(stacks),
			g_random_boolean(), g_random_boolean(), g_random_boolean(), g_random_boolean(), random_ns(),
			make_uint64(), make_text(stacks)};
		break;
	case EVENT_TOTALS:
		event->totals = (struct totals_event){{0}, random_ns(), random_ns(), random_ns(), {g_random_int(), g_random_int()},
			{make_uint64(), make_uint64()}};
		break;
	case EVENT_CALLBACKS:
		for (int phase = 0; phase < PHASES; phase++) {
			event->callbacks.phase_ns[phase] = random_ns();
			event->callbacks.phase_callbacks[phase] = random_ns();
		}
		break;
	case EVENT_SAMPLE:
		event->sample = make_sample(stacks);
		break;
	case EVENT_TURN:
		event->turn = (struct turn_event){BEGIN_NS - random_ns(), make_waits(), make_waits(), make_step_end(),
			g_random_int(), g_random_int(), g_random_boolean(), g_random_boolean(), g_random_boolean(), g_random_boolean(),
			g_random_int()};
		break;
	case EVENT_CPU_HOLDER:
		event->cpu_holder = (struct cpu_holder_event){random_ns(), make_text(stacks), g_random_int()};
		break;
	case EVENT_SUBMIT:
	case EVENT_TASK_START:
		event->task = (struct task_event){make_uint64(), make_text(stacks), make_stack(stacks), g_random_boolean()};
		break;
	case EVENT_POOL_PROBES:
		event->probes = g_random_int_range(POOL_UNPROBED, POOL_SUSPENDED + 1);
		break;
	case EVENT_POOL_QUEUE:
		event->queue = (struct pool_queue){g_random_int(), g_random_int()};
		break;
	case EVENT_CHILD:
	case EVENT_NOTE:
		event->text = make_text(stacks);
		break;
	default:
		event->tick = (struct tick_event){{random_ns(), random_ns(), random_ns(), random_ns(), random_ns(),
			random_ns(), random_ns()}, random_ns()};
	}
}
/* clang-format on */

static GArray *make_events(struct stack_table *stacks)
{
	GArray *events = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct event)), ROUNDS);
	uint64_t at_ns = BEGIN_NS;

	g_array_set_clear_func(events, clear_event);
	for (int i = 0; i < ROUNDS; i++) {
		struct event *event = &g_array_index(events, struct event, i);

		event->kind = !i	       ? EVENT_BEGIN
			      : i + 1 < ROUNDS ? g_random_int_range(EVENT_THREAD, EVENT_END)
					       : EVENT_END;
		event->pid = g_random_int();
		event->thread = g_random_int();
		event->at_ns = at_ns += g_random_int();
		fill_event(stacks, event);
		for (int left = g_random_int_range(0, 9); get_histogram(event) && left; left--)
			histogram_add(get_histogram(event), random_ns());
	}
	return events;
}

static GByteArray *encode_events(const GArray *events)
{
	GByteArray *recording = start_recording(RECORDING_VERSION);
	struct writer writer;

	writer_init(&writer);
	for (guint i = 0; i < events->len; i++) {
		writer_add_event(&writer, &g_array_index(events, struct event, i));
		if (i % 50 == 0 || i + 1 == events->len)
			append_block(recording, &writer);
	}
	writer_clear(&writer);
	return recording;
}

/* Adjacent members of struct event, without padding between them. */
#define RANGE(first, last)                                                                       \
	{                                                                                        \
		offsetof(struct event, first),                                                   \
			offsetof(struct event, last) + sizeof(typeof(((struct event *)0)->last)) \
	}

/* clang-format off */
static const struct {
	size_t start, end;
} member_ranges[EVENT_KIND_COUNT][4] = {
	[EVENT_BEGIN] = {RANGE(begin.unix_ns, begin.costs.worker_start_source),
			 RANGE(begin.costs.process_start_ns, begin.costs.hand_off_source),
			 RANGE(begin.hints, begin.cpus), RANGE(begin.hook, begin.hook)},
	[EVENT_THREAD] = {RANGE(identity.tid, identity.has_exited), RANGE(identity.start_up_ns, identity.pool_name)},
	[EVENT_TOTALS] = {RANGE(totals.turns.count, totals.heap)},
	[EVENT_CALLBACKS] = {RANGE(callbacks.lengths.count, callbacks.phase_callbacks)},
	[EVENT_SAMPLE] = {RANGE(sample.stack, sample.hidden_callbacks), RANGE(sample.callback_id, sample.is_lock_holder)},
	[EVENT_TURN] = {RANGE(turn.start_ns, turn.waiting_count)},
	[EVENT_POOL_QUEUE] = {RANGE(queue, queue)},
	[EVENT_CPU_HOLDER] = {RANGE(cpu_holder.wait_ns, cpu_holder.pid)},
	[EVENT_CHILD] = {RANGE(text, text)},
	[EVENT_SUBMIT] = {RANGE(task.id, task.is_dns)},
	[EVENT_TASK_START] = {RANGE(task.id, task.is_dns)},
	[EVENT_POOL_PROBES] = {RANGE(probes, probes)},
	[EVENT_NOTE] = {RANGE(text, text)},
	[EVENT_TICK] = {RANGE(tick, tick)},
	[EVENT_END] = {RANGE(tick, tick)},
};
/* clang-format on */

static void assert_equal_histograms(const struct histogram *actual,
				    const struct histogram *expected)
{
	assert_int_equal(actual->bucket_count, expected->bucket_count);
	for (uint32_t i = 0; i < actual->bucket_count; i++) {
		assert_int_equal(actual->buckets[i].index, expected->buckets[i].index);
		assert_int_equal(actual->buckets[i].count, expected->buckets[i].count);
	}
}

static void assert_equal_events(struct event actual, struct event expected)
{
	assert_int_equal(actual.kind, expected.kind);
	assert_int_equal(actual.pid, expected.pid);
	assert_int_equal(actual.thread, expected.thread);
	assert_int_equal(actual.at_ns, expected.at_ns);
	for (size_t i = 0; i < G_N_ELEMENTS(*member_ranges); i++) {
		size_t start = member_ranges[actual.kind][i].start;

		assert_memory_equal((char *)&actual + start, (char *)&expected + start,
				    member_ranges[actual.kind][i].end - start);
	}
	if (get_histogram(&actual))
		assert_equal_histograms(get_histogram(&actual), get_histogram(&expected));
}

static void test_random_events_round_trip(void **state)
{
	struct replay_result *result = *state;
	g_autoptr(GArray) events = make_events(result->stacks);
	g_autoptr(GByteArray) recording = encode_events(events);

	assert_true(replay_file(result, fmemopen(recording->data, recording->len, "r")));
	assert_int_equal(result->events->len, ROUNDS);
	for (guint i = 0; i < ROUNDS; i++)
		assert_equal_events(*get_event(result, i), g_array_index(events, struct event, i));
}

/* The round trip shares one table, where a function's other fields do not affect its identity. */
static void test_function_fields_round_trip(void **state)
{
	struct replay_result *result = *state;
	struct function expected = {
		"f", "a.ts", 3, 9, "a.js", ORIGIN_LIBRARY, FUNCTION_NATIVE | FUNCTION_ADDON};
	struct event events[] = {{EVENT_BEGIN},
				 {EVENT_SAMPLE, .sample.stack = &(struct stack){NULL, &expected}}};

	assert_true(replay_events(result, events, G_N_ELEMENTS(events)));
	const struct function *actual = get_event(result, 1)->sample.stack->function;

	assert_string_equal(actual->module, expected.module);
	assert_int_equal(actual->end_line, expected.end_line);
	assert_int_equal(actual->origin, expected.origin);
	assert_int_equal(actual->flags, expected.flags);
}

static void test_truncation_is_tolerated_and_bit_flips_are_not(void **state)
{
	struct replay_result *result = *state;
	g_autoptr(GArray) events = make_events(result->stacks);
	g_autoptr(GByteArray) recording = encode_events(events);

	for (int round = 0; round < 100; round++) {
		int offset = g_random_int_range(200, (int)recording->len), bit = 1 << round % 8;

		assert_true(replay_file(result, fmemopen(recording->data, offset, "r")));
		assert_true(result->events->len + 150 > (uint64_t)ROUNDS * offset / recording->len);
		assert_non_null(
			strstr(get_event(result, result->events->len - 1)->text, "truncated"));
		recording->data[offset] ^= bit;
		assert_false(replay_file(result, fmemopen(recording->data, recording->len, "r")));
		recording->data[offset] ^= bit;
	}
}

/* In the byte lists below, an item is: tag, size, mask, and deltas, which are doubled. */
/* clang-format off */
static void test_unknown_tags_fields_and_values_are_skipped(void **state)
{
	struct replay_result *result = *state;

	assert_true(REPLAY_ITEMS(result, 2,
		4, 2, 0x01, 20,				/* begin at 10 ns */
		99, 3, 0xff, 0xff, 0xff,		/* an unknown tag */
		13, 8, 0x49, 22, 2, 0x81, 0x01, 7, 7, 7,	/* probes with field 6, and trailing bytes */
		13, 2, 0x08, 100,			/* probes with the enum value 51 */
		16, 2, 0x01, 24));			/* end at 12 ns */
	assert_int_equal(result->events->len, 4);
	assert_int_equal(get_event(result, 1)->at_ns, 11);
	assert_int_equal(get_event(result, 1)->probes, POOL_PROBED);
	assert_int_equal(get_event(result, 2)->probes, POOL_UNPROBED);
	assert_int_equal(get_event(result, 3)->kind, EVENT_END);
	assert_int_equal(get_event(result, 3)->at_ns, 12);
}

static void test_malformed_items_are_rejected(void **state)
{
	static const struct {
		const char *error;
		uint32_t version;
		size_t size;
		uint8_t items[12];
	} cases[] = {
		{"size exceeds its block", 2, 3, {4, 2, 0}},
		{"number is truncated", 2, 4, {4, 2, 0x01, 0x80}},
		{"no terminator", 2, 4, {1, 1, 'a', 0}},
		{"undefined object", 2, 4, {8, 2, 0x02, 2}},
		{"required field", 2, 3, {2, 1, 0}},
		{"required field", 2, 3, {3, 1, 0}},
		{"required field", 2, 3, {18, 1, 0}},
		{"32-bit field", 2, 4, {4, 2, 0x02, 1}},
		{"bucket index", 2, 7, {6, 5, 0, 1, 0xe0, 0x08, 1}},
		{"bucket index", 2, 8, {6, 6, 0, 2, 5, 1, 0, 1}},
		{"bucket count", 2, 10, {6, 8, 0, 1, 5, 0x80, 0x80, 0x80, 0x80, 0x10}},
		{"unknown tag", 1, 1, {17}},
		{"unknown field", 1, 3, {13, 0x10, 2}},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		assert_false(replay_items(*state, cases[i].version, cases[i].items, cases[i].size));
		assert_error_contains(*state, cases[i].error);
	}
}
/* clang-format on */

static void test_stack_depth_and_label_count_are_bounded(void **state)
{
	struct replay_result *result = *state;
	const struct function *function =
		stack_table_intern_function(result->stacks, &(struct function){.name = "f"});
	struct event events[] = {{EVENT_BEGIN}, {EVENT_SAMPLE}};
	struct sample_event *sample = &events[1].sample;

	for (int depth = 0; depth < MAX_STACK_DEPTH; depth++)
		sample->stack = stack_table_push(result->stacks, sample->stack, function, 0);
	assert_true(replay_events(result, events, 2));
	sample->stack = stack_table_push(result->stacks, sample->stack, function, 0);
	assert_false(replay_events(result, events, 2));
	assert_error_contains(result, "maximum length");

	sample->stack = NULL;
	for (int key = '0'; key <= '0' + 64; key++)
		sample->labels = stack_table_add_label(result->stacks, sample->labels,
						       (char[]){(char)key, 0}, "");
	assert_false(replay_events(result, events, 2));
	assert_error_contains(result, "maximum length");
}

RUN_TESTS(REPLAY_TEST(test_random_events_round_trip), REPLAY_TEST(test_function_fields_round_trip),
	  REPLAY_TEST(test_truncation_is_tolerated_and_bit_flips_are_not),
	  REPLAY_TEST(test_unknown_tags_fields_and_values_are_skipped),
	  REPLAY_TEST(test_malformed_items_are_rejected),
	  REPLAY_TEST(test_stack_depth_and_label_count_are_bounded))
