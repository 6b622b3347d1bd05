#include "runtime/cpython/cpython_layout.h"

#include "util/error.h"

enum { DEBUG_OFFSET_FREE_THREADED = 16, DEBUG_OFFSET_INTERPRETER = 40 };
enum { DEBUG_OFFSET_NEXT_INTERPRETER = 64, DEBUG_OFFSET_THREADS = 72 };

static const struct cpython_layout versions[] = {
	/* clang-format off */
	{.minor = 11,
	 .unwind = {.thread_frame = 56, .cframe_frame_plus_one = 9, .frame_code = 32,
		  .frame_previous = 48, .frame_owner = 69, .code_first_line = 72,
		  .ascii_text = 48, .tuple_items = 24, .code_argument_count = 56, .frame_locals = 72,
		  .coroutine_frame = 80, .task_coroutine = 136, .type_shared_keys = 872, .has_managed_values = 1},
	 .runtime_interpreter = 40, .interpreter_threads = 16, .interpreter_collecting = 848,
	 .interpreter_sys_dict = 904, .runtime_gil = 360,
	 .thread_id = 152, .thread_context_switches = 232, .code_instructions = 184,
	 .call_function_ex = 142,
	 .unicode_text = 72},
	{.minor = 12,
	 .unwind = {.thread_frame = 56, .cframe_frame_plus_one = 1,
		  .frame_previous = 8, .frame_owner = 70, .code_first_line = 68,
		  .ascii_text = 40, .tuple_items = 24, .code_argument_count = 52, .frame_locals = 72,
		  .coroutine_frame = 72, .task_coroutine = 136, .type_shared_keys = 880},
	 .runtime_interpreter = 40, .interpreter_threads = 72, .interpreter_collecting = 312,
	 .interpreter_sys_dict = 352, .interpreter_gil = 384,
	 .thread_id = 136, .thread_context_switches = 216, .code_instructions = 192,
	 .call_function_ex = 142,
	 .unicode_text = 56},
	{.minor = 13,
	 .unwind = {.thread_frame = 72, .frame_previous = 8, .frame_owner = 70, .code_first_line = 68,
		  .ascii_text = 40, .tuple_items = 24, .code_argument_count = 52, .frame_locals = 72,
		  .coroutine_frame = 72, .task_coroutine = 120, .type_shared_keys = 880, .values_header = 8},
	 .thread_id = 152, .thread_context_switches = 216, .code_instructions = 200,
	 .call_function_ex = 54,
	 .interpreter_gil = 16, .debug_offset_sys_dict = 96,
	 .unicode_text = 56, .debug_offset_gc = 80, .debug_offset_collecting = 576},
	{.minor = 14,
	 .unwind = {.thread_frame = 72, .frame_previous = 8, .frame_owner = 74, .code_first_line = 68,
		  .ascii_text = 40, .tuple_items = 32, .code_argument_count = 52, .frame_locals = 80,
		  .coroutine_frame = 72, .task_coroutine = 128, .type_shared_keys = 880, .values_header = 8,
		  .thread_task = 872, .has_stack_pointer = 1},
	 .thread_id = 152, .thread_context_switches = 216, .code_instructions = 208,
	 .call_function_ex = 4,
	 .interpreter_gil = 16, .debug_offset_sys_dict = 104,
	 .unicode_text = 56, .debug_offset_gc = 88, .debug_offset_collecting = 656},
	/* clang-format on */
};

static uint32_t read_u32(const struct elf_file *file, const struct symbol *symbol, uint32_t offset)
{
	uint32_t value = 0;

	if (!symbol || !elf_file_read(file, symbol->address + offset, &value, sizeof(value)))
		return 0;
	return value;
}

bool cpython_layout_read(struct cpython_layout *layout, const struct elf_file *file, uint64_t bias,
			 GError **error)
{
	const struct symbol *runtime = elf_file_find_symbol(file, "_PyRuntime");
	struct cpython_layout found = {0};

	g_assert(runtime);
	*layout = (struct cpython_layout){
		.minor = read_u32(file, elf_file_find_symbol(file, "Py_Version"), 0) >> 16 & 0xff};
	for (size_t i = 0; i < G_N_ELEMENTS(versions); i++)
		if (versions[i].minor == layout->minor)
			found = versions[i];
	if (!found.minor)
		return fail(error, "looplat supports CPython 3.11 to 3.14");
	if (found.debug_offset_gc) {
		if (read_u32(file, runtime, DEBUG_OFFSET_FREE_THREADED))
			return fail(error, "this is a free-threaded build");
		found.runtime_interpreter = read_u32(file, runtime, DEBUG_OFFSET_INTERPRETER);
		found.interpreter_threads = read_u32(file, runtime, DEBUG_OFFSET_THREADS);
		found.interpreter_next = read_u32(file, runtime, DEBUG_OFFSET_NEXT_INTERPRETER);
		found.interpreter_sys_dict = read_u32(file, runtime, found.debug_offset_sys_dict);
		found.interpreter_collecting =
			read_u32(file, runtime, found.debug_offset_gc) +
			read_u32(file, runtime, found.debug_offset_collecting);
	}
	found.runtime = (struct symbol){runtime->address + bias, runtime->size};
	*layout = found;
	return true;
}
