/* Unwinds and symbolizes a snapshot of each fixture, and compares the stack frame by frame.
 *
 * Usage, from the source root: unwind_test NODE PYTHON */
#include "tests/unit/unit.h"

#include "runtime/target_process.h"
#include "snapshot.h"
#include "symbols/source_map_cache.h"

#define FIXTURES "tests/unwind/fixtures/"

static const char *node_path, *python_path, *test_path;

struct unwind_result {
	char *frames;	   /* from format_frames() */
	int inlined_count; /* managed frames that have no raw frame */
};

static void fail_on_note(void *context, const struct event *event)
{
	g_error("unexpected note: %s", event->text);
}

/* Returns "function:line" for each frame, leaf first, separated by spaces. The frames of system
 * libraries and of the runtime depend on their versions, so each sequence of them is one "[native]"
 * or "[runtime]". */
static char *format_frames(const struct stack *frame)
{
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);

	for (; frame; frame = frame->caller) {
		const struct function *function = frame->function;
		const char *group = NULL;

		if (function->origin == ORIGIN_RUNTIME)
			group = "[runtime]";
		else if (function->origin == ORIGIN_SYSTEM && function->flags & FUNCTION_NATIVE)
			group = "[native]";
		if (!group)
			g_ptr_array_add(lines,
					g_strdup_printf("%s:%u", function->name, frame->line));
		else if (!lines->len || !g_str_equal(lines->pdata[lines->len - 1], group))
			g_ptr_array_add(lines, g_strdup(group));
	}
	g_ptr_array_add(lines, NULL);
	return g_strjoinv(" ", (char **)lines->pdata);
}

static int count_inlined_frames(const struct stack *frame, const struct raw_stack *raw)
{
	int count = 0;

	for (; frame; frame = frame->caller)
		count += !(frame->function->flags & FUNCTION_NATIVE);
	for (uint32_t i = 0; i < raw_stack_get_frame_count(raw); i++)
		count -= raw->frames[i].kind == FRAME_MANAGED;
	return count;
}

/* Starts with empty caches, so that every value comes from `snapshot`. */
static struct unwind_result unwind_snapshot(struct snapshot *snapshot)
{
	g_autoptr(GHashTable) modules = module_cache_new();
	g_autoptr(GHashTable) source_maps = source_map_cache_new();
	struct symbolizer symbolizer = {.stacks = stack_table_new(),
					.sink = &(struct event_sink){fail_on_note},
					.modules = modules,
					.source_maps = source_maps};
	struct target_process *process = target_process_open(&symbolizer, snapshot->pid, NULL);
	g_autofree struct raw_stack *raw = g_new0(struct raw_stack, 1);
	struct runtime_thread_state thread = {0};
	struct symbol_cache cache = {0};

	g_assert(process);
	snapshot->memory_fd = process->space.memory_fd;
	target_process_find_thread_state(process, snapshot->tls, snapshot->sp, &thread);
	target_process_unwind(process, &thread, snapshot->pc, snapshot->sp, snapshot->fp, raw,
			      NULL);
	const struct stack *stack = target_process_symbolize(process, &cache, raw, NULL, 0).stack;
	struct unwind_result result = {format_frames(stack), count_inlined_frames(stack, raw)};

	snapshot->memory_fd = -1;
	symbol_cache_clear(&cache);
	target_process_free(process);
	stack_table_free(symbolizer.stacks);
	return result;
}

/* Records a snapshot of `command`, kills the process, and unwinds the snapshot. */
static struct unwind_result record_and_replay(const char *const *command)
{
	struct snapshot *snapshot = snapshot_start(command);

	assert_non_null(snapshot);
	g_free(unwind_snapshot(snapshot).frames);
	snapshot_begin_replay(snapshot);
	struct unwind_result result = unwind_snapshot(snapshot);

	/* Without the recorded pages, only the leaf remains. */
	g_hash_table_remove_all(snapshot->pages);
	g_autofree char *frames_without_pages = unwind_snapshot(snapshot).frames;

	snapshot_free(snapshot);
	assert_string_equal(frames_without_pages, "[native]");
	return result;
}

static void assert_stack(const char *const *command, const char *expected)
{
	g_autofree char *actual = record_and_replay(command).frames;

	assert_string_equal(actual, expected);
}

static void test_v8_interpreted_frames_around_a_builtin(void **state)
{
	assert_stack(
		(const char *[]){node_path, FIXTURES "v8_interpreted.js", NULL},
		"[native] [runtime] readInput:5 visitItem:10 [runtime] handleRequest:15 [runtime]");
}

static void test_v8_optimized_frame_with_inlined_functions(void **state)
{
	const char *script = FIXTURES "v8_optimized.js";
	struct unwind_result result = record_and_replay(
		(const char *[]){node_path, "--allow-natives-syntax", script, NULL});

	assert_string_equal(
		result.frames,
		"[native] [runtime] inner:8 middle:12 outer:16 handleRequest:26 [runtime]");
	assert_in_range(result.inlined_count, 2, STACK_MAX_FRAMES);
	g_free(result.frames);
}

static void test_v8_deep_stack_keeps_both_ends(void **state)
{
	g_autofree char *actual =
		record_and_replay((const char *[]){node_path, FIXTURES "v8_deep.js", NULL}).frames;

	/* The exact counts depend on the number of the runtime's frames at each end. */
	assert_true(
		g_regex_match_simple("^.native. .runtime. recurse:6 (recurse:7 ){170,191}.cut.:0 "
				     "(recurse:7 ){50,63}handleRequest:11 .runtime.$",
				     actual, 0, 0));
}

static void test_cpython_frames_up_to_the_loop(void **state)
{
	assert_stack((const char *[]){python_path, FIXTURES "cpython.py", NULL},
		     "[native] Reader.read_input:9 generate_items:13 handle_request:17 [runtime]");
}

static void test_native_frames_without_frame_pointers(void **state)
{
	g_autofree char *directory = g_path_get_dirname(test_path);
	g_autofree char *program = g_build_filename(directory, "fixtures", "native", NULL);

	assert_stack((const char *[]){program, NULL},
		     "[native] read_input:9 parse_request:14 handle_request:19 main:24 [native] "
		     "_start:0");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_v8_interpreted_frames_around_a_builtin),
		cmocka_unit_test(test_v8_optimized_frame_with_inlined_functions),
		cmocka_unit_test(test_v8_deep_stack_keeps_both_ends),
		cmocka_unit_test(test_cpython_frames_up_to_the_loop),
		cmocka_unit_test(test_native_frames_without_frame_pointers),
	};

	if (argc != 3) {
		g_printerr("usage: %s NODE PYTHON\n", argv[0]);
		return 2;
	}
	test_path = argv[0];
	node_path = argv[1];
	python_path = argv[2];
	return cmocka_run_group_tests(tests, NULL, NULL);
}
