/* Treats the input as a process's memory, and unwinds and symbolizes a V8 or CPython stack in it.
 * Its first words select the runtime, the thread and the registers. Addresses are offsets into the
 * input. */
#include "runtime/cpython/cpython_layout.h"
#include "runtime/target_process.h"
#include "runtime/v8/v8_layout.h"
#include "symbols/source_map_cache.h"

#include <sys/mman.h>
#include <unistd.h>

/* Small values, so that a mutation can produce a valid type. */
static const struct v8_layout v8 = {
	.unwind = {8,
		   16,
		   24,
		   32,
		   40,
		   .function_shared = 8,
		   .shared_script = 24,
		   .shared_literal_id = 32,
		   .regexp_source = 8,
		   .type_function = 140,
		   .type_shared = 129,
		   .type_script = 130,
		   .type_bytecode = 131,
		   .type_regexp = 132,
		   .frame_builtin_exit = 4,
		   .frame_wasm = 5,
		   .frame_stub = 6,
		   .isolate_microtask = 48,
		   .microtask_header = 8,
		   .function_context = 16,
		   .dictionary_prefix = 2,
		   .type_array = 160,
		   .type_promise = 161,
		   .type_reaction = 162,
		   .type_capability = 163,
		   .type_fulfill_job = 164,
		   .type_first_context = 170},
	.shared_name = 16,
	.scope_variables = 32,
	.scope_position = 40,
	.bytecode_positions = 16,
	.bytecode_header = 24,
	.code_deopt = 8,
	.code_positions = 16,
	.code_size = 24,
	.stream_header = 32,
	.deopt_shared = 1,
	.deopt_inlining = 2,
	.type_scope = 133,
	.type_code = 134,
	.bytecode_count = 8,
	.bytecode_sizes = {1, 1, 1, 2, 3, 4, 0, 9},
};
static const struct cpython_layout python = {
	.unwind = {.thread_frame = 8,
		   .frame_previous = 8,
		   .frame_owner = 16,
		   .code_first_line = 8,
		   .tuple_items = 24,
		   .ascii_text = 40,
		   .code_argument_count = 16,
		   .frame_locals = 24},
	.code_instructions = 8,
	.unicode_text = 56,
};

static void ignore_event(void *context, const struct event *event)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint64_t header[4] = {0};
	g_autoptr(GHashTable) source_maps = source_map_cache_new();
	struct symbolizer symbolizer = {stack_table_new(), &(struct event_sink){ignore_event},
					.source_maps = source_maps};
	struct target_process process = {
		.symbolizer = &symbolizer,

		.runtime_module = &(struct module){.path = ""},

		.space = {.memory_fd = memfd_create("target", 0),
			  .mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping))}};
	g_autofree struct raw_stack *raw = g_new(struct raw_stack, 1);
	struct cpython_layout python_copy = python; /* the runtime caches addresses in it */
	struct symbol_cache cache = {0};
	struct raw_context raw_context;
	struct step_context context = {0};

	memcpy(header, data, MIN(size, sizeof(header)));
	process.runtime = header[0] % 2 ? &cpython_runtime_ops : &v8_runtime_ops;
	process.runtime_state = header[0] % 2 ? (void *)&python_copy : (void *)&v8;
	if (write(process.space.memory_fd, data, size) >= 0) {
		struct runtime_thread_state thread = {.state = header[1]};

		target_process_find_thread_state(&process, header[2], header[3], &thread);
		thread.microtask_count = thread.running_tasks = header[3];
		target_process_unwind(&process, &thread, header[2], sizeof(header), header[3], raw,
				      &raw_context);
		target_process_symbolize_context(&process, &cache, &raw_context, 0, &context);
		target_process_symbolize(&process, &cache, raw, context.async_callers, 0);
	}
	step_context_clear(&context);
	g_clear_pointer(&symbolizer.requests, g_hash_table_unref);
	symbol_cache_clear(&cache);
	address_space_close(&process.space);
	stack_table_free(symbolizer.stacks);
	return 0;
}
