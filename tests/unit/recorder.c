#include "recording_util.h"

#include "recording/recorder.h"
#include "recording/validator.h"

#include <sys/stat.h>
#include <unistd.h>

enum { LIMIT_BYTES = 64 << 10 };

static const struct event begin = {EVENT_BEGIN, .at_ns = NS_PER_S};
static const struct event loop_thread = {EVENT_THREAD, 1, 1, NS_PER_S, .identity.tid = 1};

static void open_recorder(struct recorder *recorder, struct stack_table *stacks)
{
	char *directory = g_dir_make_tmp("looplat-test-XXXXXX", NULL);
	char *path = g_build_filename(directory, "test.looplat", NULL);

	g_free(directory);
	assert_true(g_file_set_contents(path, "previous", -1, NULL));
	*recorder = (struct recorder){path, true, LIMIT_BYTES, stacks};
	assert_true(recorder_open(recorder, NULL));
}

/* Fails if the recorder left another file in its directory. */
static void remove_recording(struct recorder *recorder)
{
	g_autofree char *path = (char *)recorder->path, *directory = g_path_get_dirname(path);

	assert_int_equal(unlink(path), 0);
	assert_int_equal(rmdir(directory), 0);
}

static guint count_events(const struct replay_result *result, enum event_kind kind)
{
	guint count = 0;

	for (guint i = 0; i < result->events->len; i++)
		count += get_event(result, i)->kind == kind;
	return count;
}

static void test_events_before_begin_can_exceed_a_segment(void **state)
{
	enum { NOTE_COUNT = 200 };
	struct replay_result *result = *state;
	struct recorder recorder;

	open_recorder(&recorder, result->stacks);
	for (int i = 0; i < NOTE_COUNT; i++) {
		g_autofree char *text = g_strdup_printf("%0100d", i);

		recorder_handle_event(&recorder, &(struct event){EVENT_NOTE, .text = text});
	}
	recorder_handle_event(&recorder, &begin);
	recorder_handle_event(&recorder, &loop_thread);
	recorder_handle_event(&recorder, &(struct event){EVENT_END, .at_ns = NS_PER_S});
	assert_true(recorder_close(&recorder, NULL));
	assert_true(replay_file(result, fopen(recorder.path, "re")));
	assert_int_equal(count_events(result, EVENT_NOTE), NOTE_COUNT);
	assert_int_equal(count_events(result, EVENT_THREAD), 1);
	remove_recording(&recorder);
}

static void test_capture_without_a_loop_replaces_nothing(void **state)
{
	struct replay_result *result = *state;
	g_autofree char *contents = NULL;
	struct recorder recorder;

	open_recorder(&recorder, result->stacks);
	recorder_handle_event(&recorder, &begin);
	recorder_handle_event(&recorder, &(struct event){EVENT_THREAD, .identity.is_pool = true});
	for (uint64_t second = 2; second < 20000; second++)
		recorder_handle_event(&recorder,
				      &(struct event){EVENT_TICK, .at_ns = second * NS_PER_S});
	assert_true(recorder_close(&recorder, NULL));
	assert_true(g_file_get_contents(recorder.path, &contents, NULL, NULL));
	assert_string_equal(contents, "previous");
	remove_recording(&recorder);
}

static void test_limit_keeps_a_valid_tail_of_a_very_long_capture(void **state)
{
	enum { TICK_COUNT = 20000 };
	const uint64_t interval_ns = 4 * MAX_CAPTURE_NS / TICK_COUNT;
	struct replay_result *result = *state;
	struct event tick = {EVENT_TICK, .at_ns = NS_PER_S};
	struct recorder recorder;
	struct stat status;

	open_recorder(&recorder, result->stacks);
	recorder_handle_event(&recorder, &begin);
	recorder_handle_event(&recorder, &loop_thread);
	for (int i = 0; i < TICK_COUNT; i++) {
		tick.at_ns += interval_ns;
		recorder_handle_event(&recorder, &tick);
		assert_int_equal(stat(recorder.path, &status), 0);
		assert_true(status.st_size <= LIMIT_BYTES);
	}
	tick.kind = EVENT_END;
	recorder_handle_event(&recorder, &tick);
	assert_true(recorder_close(&recorder, NULL));
	assert_true(replay_file(result, fopen(recorder.path, "re")));
	assert_true(get_event(result, 0)->at_ns > MAX_CAPTURE_NS);
	assert_int_equal(get_event(result, result->events->len - 1)->at_ns, tick.at_ns);
	assert_int_equal(count_events(result, EVENT_THREAD), 1);
	remove_recording(&recorder);
}

RUN_TESTS(REPLAY_TEST(test_events_before_begin_can_exceed_a_segment),
	  REPLAY_TEST(test_capture_without_a_loop_replaces_nothing),
	  REPLAY_TEST(test_limit_keeps_a_valid_tail_of_a_very_long_capture))
