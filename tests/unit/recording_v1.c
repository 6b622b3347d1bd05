/* Tags and field indexes are literal here, so that a change to the version 1 schemas fails. */
#include "recording_util.h"

enum { TAG_TEXT = 1, TAG_FUNCTION, TAG_FRAME, TAG_BEGIN, TAG_SAMPLE = 8, TAG_SUBMIT = 11 };
enum { CAUSE_V1_SYNC_IO = 5, CAUSE_V1_LOCK = 7, CAUSE_V1_HOUSEKEEPING = 9 };

static void append_varint(GByteArray *items, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		g_byte_array_append(items, &(uint8_t){number | 0x80}, 1);
	g_byte_array_append(items, &(uint8_t){number}, 1);
}

/* For the first item with `tag`. The arguments initialize an array of the fields' values. */
#define APPEND_ITEM(items, tag, ...) append_item(items, tag, (uint64_t[16]){__VA_ARGS__})

static void append_item(GByteArray *items, int tag, const uint64_t values[16])
{
	uint64_t mask = 0;

	for (int i = 0; i < 16; i++)
		mask |= (uint64_t)(values[i] != 0) << i;
	append_varint(items, tag);
	append_varint(items, mask);
	for (int i = 0; i < 16; i++)
		if (values[i])
			append_varint(items, 2 * values[i]);
}

/* Returns a begin event, and `text` with id 1. */
static GByteArray *start_items(const char *text)
{
	GByteArray *items = g_byte_array_new();

	APPEND_ITEM(items, TAG_BEGIN, 0);
	append_varint(items, TAG_TEXT);
	return g_byte_array_append(items, (const uint8_t *)text, strlen(text) + 1);
}

static const struct event *replay_one_event(struct replay_result *result, const GByteArray *items)
{
	assert_true(replay_items(result, 1, items->data, items->len));
	return get_event(result, 1);
}

static void test_sleep_text_becomes_blocking_call(void **state)
{
	static const struct {
		const char *waits_on;
		int cause;
		struct blocking_call expected;
	} cases[] = {
		{"read /a b: c", CAUSE_V1_SYNC_IO, {"read", "/a b: c", .target = TARGET_FILE}},
		{"read descriptor 7", CAUSE_V1_SYNC_IO, {"read", NULL, 7, .target = TARGET_FILE}},
		{"read a socket", CAUSE_V1_SYNC_IO, {"read", NULL, -1, .target = TARGET_SOCKET}},
		{"write standard error (a pipe)",
		 CAUSE_V1_SYNC_IO,
		 {"write", NULL, 2, .target = TARGET_PIPE}},
		{"writev a socket",
		 CAUSE_V1_HOUSEKEEPING,
		 {"writev", NULL, -1, WAIT_UNINTERRUPTIBLE, TARGET_SOCKET}},
		{"read /fifo",
		 CAUSE_V1_HOUSEKEEPING,
		 {"read", "/fifo", -1, WAIT_UNINTERRUPTIBLE, TARGET_PIPE}},
		{"futex", CAUSE_V1_LOCK, {"futex"}},
		{"mmap", CAUSE_V1_SYNC_IO, {"mmap", .reason = WAIT_DISK}},
		{"a page fault", CAUSE_V1_SYNC_IO, {.reason = WAIT_DISK}},
		{"system call 290: growing the descriptor table",
		 CAUSE_V1_HOUSEKEEPING,
		 {"syscall_290", .reason = WAIT_FD_TABLE}},
	};
	struct replay_result *result = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GByteArray) items = start_items(cases[i].waits_on);

		APPEND_ITEM(items, TAG_SAMPLE, [12] = true, [13] = cases[i].cause, [14] = 1);
		assert_ptr_equal(replay_one_event(result, items)->sample.call,
				 stack_table_intern_call(result->stacks, &cases[i].expected));
	}
}

static void test_traits_become_flags_and_urls_are_redacted(void **state)
{
	static const struct {
		uint32_t traits, expected_flags;
	} cases[] = {
		{1 | 1 << 13, FUNCTION_NATIVE},
		{1 | 1 << 12, FUNCTION_NATIVE | FUNCTION_NO_SYMBOL},
		{1 | 1 << 1, FUNCTION_NATIVE | FUNCTION_ADDON},
		{1 << 1 | 1 << 2, 0},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GByteArray) items =
			start_items("https://user:SECRET@host/a.js?key=SECRET");

		APPEND_ITEM(items, TAG_FUNCTION, 1, 1, i, 3, 2, cases[i].traits, 1, 1, 1);
		APPEND_ITEM(items, TAG_FRAME, [1] = 1);
		APPEND_ITEM(items, TAG_SAMPLE, [3] = 1);
		const struct sample_event *sample = &replay_one_event(*state, items)->sample;

		assert_null(sample->call);
		assert_int_equal(sample->stack->function->flags, cases[i].expected_flags);
		assert_int_equal(sample->stack->function->origin, ORIGIN_LIBRARY);
		assert_string_equal(sample->stack->function->file, "https://host/a.js");
	}
}

static void test_only_observed_task_kinds_become_operations(void **state)
{
	static const struct {
		const char *kind;
		bool is_dns, is_kept;
	} cases[] = {{"fs.read", false, true},	    {"dir.close", false, true},
		     {"DNS lookup", true, true},    {"DNS lookup", false, false},
		     {"fs.readFile", false, false}, {"pbkdf2", false, false}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GByteArray) items = start_items(cases[i].kind);

		APPEND_ITEM(items, TAG_SUBMIT, [4] = 1, [6] = true, [7] = cases[i].is_dns);
		const struct task_event *task = &replay_one_event(*state, items)->task;

		assert_string_equal(task->operation ?: "", cases[i].is_kept ? cases[i].kind : "");
		assert_int_equal(task->is_dns, cases[i].is_dns);
	}
}

static void test_version_1_is_validated(void **state)
{
	g_autoptr(GByteArray) items = start_items("");

	APPEND_ITEM(items, TAG_SAMPLE, [4] = 1ULL << 62);
	assert_false(replay_items(*state, 1, items->data, items->len));
	assert_error_contains(*state, "duration");
}

RUN_TESTS(REPLAY_TEST(test_sleep_text_becomes_blocking_call),
	  REPLAY_TEST(test_traits_become_flags_and_urls_are_redacted),
	  REPLAY_TEST(test_only_observed_task_kinds_become_operations),
	  REPLAY_TEST(test_version_1_is_validated))
