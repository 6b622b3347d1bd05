/* Builds recordings in memory and replays them, for the tests of user/recording. */
#pragma once

#include "unit.h"

#include "recording/reader.h"
#include "recording/writer.h"

struct replay_result {
	struct stack_table *stacks;
	GArray *events;
	GError *error;
};

static inline struct histogram *get_histogram(struct event *event)
{
	if (event->kind == EVENT_TOTALS)
		return &event->totals.turns;
	return event->kind == EVENT_CALLBACKS ? &event->callbacks.lengths : NULL;
}

static inline void clear_event(void *event)
{
	if (get_histogram(event))
		histogram_clear(get_histogram(event));
}

static inline void collect_event(void *events, const struct event *event)
{
	struct event copy = *event;
	struct histogram *histogram = get_histogram(&copy);

	if (histogram)
		histogram->buckets = g_memdup2(histogram->buckets,
					       histogram->bucket_count * sizeof(struct bucket));
	g_array_append_val(events, copy);
}

static inline int set_up_replay(void **state)
{
	struct replay_result *result = g_new0(struct replay_result, 1);

	result->stacks = stack_table_new();
	result->events = g_array_new(FALSE, FALSE, sizeof(struct event));
	g_array_set_clear_func(result->events, clear_event);
	*state = result;
	return 0;
}

static inline int tear_down_replay(void **state)
{
	struct replay_result *result = *state;

	g_clear_error(&result->error);
	g_array_unref(result->events);
	stack_table_free(result->stacks);
	g_free(result);
	return 0;
}

#define REPLAY_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_replay, tear_down_replay)

static inline const struct event *get_event(const struct replay_result *result, guint index)
{
	assert_true(index < result->events->len);
	return &g_array_index(result->events, struct event, index);
}

/* Closes `file`. */
static inline bool replay_file(struct replay_result *result, FILE *file)
{
	assert_non_null(file);
	g_clear_error(&result->error);
	g_array_set_size(result->events, 0);
	bool is_read = replay_recording(file, "test", result->stacks,
					&(struct event_sink){collect_event, result->events},
					&result->error);

	fclose(file);
	return is_read;
}

static inline GByteArray *start_recording(uint32_t version)
{
	struct recording_header header = make_recording_header(version);

	return g_byte_array_append(g_byte_array_new(), (const void *)&header, sizeof(header));
}

static inline void append_block(GByteArray *recording, struct writer *writer)
{
	g_autoptr(GBytes) block = writer_finish_block(writer);

	g_byte_array_append(recording, g_bytes_get_data(block, NULL), g_bytes_get_size(block));
}

/* Replays a recording whose only block has these items. */
static inline bool replay_items(struct replay_result *result, uint32_t version,
				const uint8_t *items, size_t size)
{
	g_autoptr(GByteArray) recording = start_recording(version);
	struct block_header header = make_block_header(items, size);

	g_byte_array_append(recording, (const void *)&header, sizeof(header));
	g_byte_array_append(recording, items, size);
	return replay_file(result, fmemopen(recording->data, recording->len, "r"));
}

static inline bool replay_events(struct replay_result *result, const struct event *events,
				 size_t count)
{
	g_autoptr(GByteArray) recording = start_recording(RECORDING_VERSION);
	struct writer writer;

	writer_init(&writer);
	for (size_t i = 0; i < count; i++)
		writer_add_event(&writer, &events[i]);
	append_block(recording, &writer);
	writer_clear(&writer);
	return replay_file(result, fmemopen(recording->data, recording->len, "r"));
}

static inline void assert_error_contains(const struct replay_result *result, const char *expected)
{
	const char *message = result->error ? result->error->message : "no error";

	assert_string_equal(strstr(message, expected) ? expected : message, expected);
}
