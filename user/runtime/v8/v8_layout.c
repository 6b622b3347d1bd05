#include "runtime/v8/v8_layout.h"

#include "util/error.h"

/* The offsets that have no v8dbg_ symbol. They are constant within a V8 version, and each major
 * release of Node.js keeps one version. */
static const struct v8_layout versions[] = {
	/* clang-format off */
	{.major = 10, .minor = 2, /* Node.js 18 */
	 .unwind = {.isolate_exit_fp = 0x4538, .isolate_entry_sp = 0x4558, .isolate_vm_state = 0x4568,
		  .isolate_fast_call_fp = 0x100, .isolate_fast_call_pc = 0x108,
		  .shared_literal_id = 52, .isolate_microtask = 0x1928, .microtask_header = 8},
	 .isolate_context = 0x44d0, .scope_variables = 32, .scope_flags_shift = 32,
	 .bytecode_positions = 32, .bytecode_header = 54,
	 .code_deopt = 16, .code_positions = 24, .code_size = 40, .stream_header = BY_ARCH(128, 96),
	 .deopt_literals = 2, .deopt_shared = 6, .deopt_inlining = 7},
	{.major = 11, .minor = 3, /* Node.js 20 */
	 .unwind = {.isolate_exit_fp = 0x180, .isolate_entry_sp = 0x1a0, .isolate_vm_state = 0x1b0,
		  .isolate_fast_call_fp = 0xe8, .isolate_fast_call_pc = 0xf0,
		  .shared_literal_id = 52, .isolate_microtask = 0x1b60, .microtask_header = 8},
	 .isolate_context = 0x118, .scope_variables = 32, .scope_flags_shift = 32,
	 .bytecode_positions = 32, .bytecode_header = 54,
	 .code_deopt = 16, .code_positions = 24, .code_size = 56, .stream_header = 16,
	 .deopt_literals = 2, .deopt_shared = 6, .deopt_inlining = 7},
	{.major = 12, .minor = 4, /* Node.js 22 */
	 .unwind = {.isolate_exit_fp = 0x110, .isolate_entry_sp = 0x1a8, .isolate_vm_state = 0x1b8,
		  .isolate_fast_call_fp = 0xf0, .isolate_fast_call_pc = 0xf8,
		  .shared_literal_id = 52, .isolate_microtask = 0x1cb0, .microtask_header = 16},
	 .isolate_context = 0x120, .scope_variables = 32, .scope_flags_shift = 32,
	 .bytecode_positions = 24, .bytecode_header = 64,
	 .code_deopt = 8, .code_positions = 16, .code_size = 52, .stream_header = 32,
	 .deopt_literals = 2, .deopt_shared = 6, .deopt_inlining = 7},
	{.major = 13, .minor = 6, /* Node.js 24 */
	 .unwind = {.isolate_exit_fp = 0x140, .isolate_entry_sp = 0x1d8, .isolate_vm_state = 0x1e8,
		  .isolate_fast_call_fp = 0x128, .isolate_fast_call_pc = 0x120,
		  .shared_literal_id = 60, .isolate_microtask = 0x2580, .microtask_header = 16},
	 .isolate_context = 0x150, .scope_variables = 48, .scope_position = 32,
	 .bytecode_positions = 24, .bytecode_header = 64,
	 .code_deopt = 8, .code_positions = 16, .code_size = 56, .stream_header = 32,
	 .deopt_literals = 3, .deopt_shared = 7, .deopt_inlining = 8},
	{.major = 14, .minor = 6, /* Node.js 26 */
	 .unwind = {.isolate_exit_fp = 0x148, .isolate_entry_sp = 0x1e0, .isolate_vm_state = 0x1f0,
		  .isolate_fast_call_fp = 0x130, .isolate_fast_call_pc = 0x128,
		  .shared_literal_id = 60, .isolate_microtask = 0x2640, .microtask_header = 16},
	 .isolate_context = 0x158, .scope_variables = 48, .scope_position = 32,
	 .bytecode_positions = 24, .bytecode_header = 64,
	 .code_deopt = 8, .code_positions = 16, .code_size = 56, .stream_header = 32,
	 .deopt_literals = 3, .deopt_shared = 7, .deopt_inlining = 8, .position_flag_bits = 2},
	/* clang-format on */
};

#define FIELD(name) offsetof(struct v8_layout, name)

/* The values that V8 exports for postmortem debuggers. They override `versions`. */
static const struct constant {
	size_t field;
	const char *symbol;
	bool is_optional;
} constants[] = {
	{FIELD(unwind.function_shared), "v8dbg_class_JSFunction__shared__*", false},
	{FIELD(unwind.shared_script), "v8dbg_class_SharedFunctionInfo__script_*", false},
	{FIELD(unwind.regexp_source), "v8dbg_class_JSRegExp__source__*", false},
	{FIELD(unwind.regexp_data_source), "v8dbg_class_RegExpData__source__*", true},
	{FIELD(unwind.type_function), "v8dbg_type_JSFunction__*", false},
	{FIELD(unwind.type_shared), "v8dbg_type_SharedFunctionInfo__*", false},
	{FIELD(unwind.type_script), "v8dbg_type_Script__*", false},
	{FIELD(unwind.type_bytecode), "v8dbg_type_BytecodeArray__*", false},
	{FIELD(unwind.type_regexp), "v8dbg_type_JSRegExp__*", false},
	{FIELD(unwind.type_regexp_data), "v8dbg_type_IrRegExpData__*", true},
	{FIELD(unwind.frame_builtin_exit), "v8dbg_frametype_BuiltinExitFrame", false},
	{FIELD(unwind.frame_wasm), "v8dbg_frametype_WasmFrame", false},
	{FIELD(unwind.frame_js_to_wasm), "v8dbg_frametype_JsToWasmFrame", false},
	{FIELD(unwind.frame_stub), "v8dbg_frametype_StubFrame", false},
	{FIELD(unwind.function_context), "v8dbg_class_JSFunction__context__*", false},
	{FIELD(unwind.shared_parameter_count),
	 "v8dbg_class_SharedFunctionInfo__internal_formal_parameter_count__*", false},
	{FIELD(unwind.descriptors_header), "v8dbg_class_DescriptorArray__header_size__*", false},
	{FIELD(unwind.dictionary_prefix), "v8dbg_namedictionaryshape_prefix_size", false},
	{FIELD(unwind.type_array), "v8dbg_type_JSArray__*", false},
	{FIELD(unwind.type_promise), "v8dbg_type_JSPromise__*", false},
	{FIELD(unwind.type_reaction), "v8dbg_type_PromiseReaction__*", false},
	{FIELD(unwind.type_capability), "v8dbg_type_PromiseCapability__*", false},
	{FIELD(unwind.type_fulfill_job), "v8dbg_type_PromiseFulfillReactionJobTask__*", false},
	{FIELD(unwind.type_reject_job), "v8dbg_type_PromiseRejectReactionJobTask__*", false},
	{FIELD(unwind.type_thenable_job), "v8dbg_type_PromiseResolveThenableJobTask__*", false},
	{FIELD(unwind.type_generator_request), "v8dbg_type_AsyncGeneratorRequest__*", false},
	{FIELD(unwind.type_first_context), "v8dbg_FirstContextType", false},
	{FIELD(unwind.type_context_cell), "v8dbg_type_ContextCell__*", true},
	{FIELD(shared_name), "v8dbg_class_SharedFunctionInfo__name_or_scope_info__*", false},
	{FIELD(shared_length), "v8dbg_class_SharedFunctionInfo__length__*", false},
	{FIELD(code_size), "v8dbg_class_Code__instruction_size__*", true},
	{FIELD(deopt_literals), "v8dbg_DeoptimizationDataLiteralArrayIndex", true},
	{FIELD(deopt_inlining), "v8dbg_DeoptimizationDataInliningPositionsIndex", true},
	{FIELD(type_scope), "v8dbg_type_ScopeInfo__*", false},
	{FIELD(type_stream), "v8dbg_type_InstructionStream__*", true},
	{FIELD(type_code), "v8dbg_type_Code__*", false},
};

static bool read_constant(const struct elf_file *file, const char *name, void *value)
{
	const struct symbol *symbol = elf_file_find_symbol(file, name);

	return symbol && elf_file_read(file, symbol->address, value, sizeof(uint32_t));
}

bool v8_is_in_file(const struct elf_file *file)
{
	return elf_file_find_symbol(file, "v8dbg_*") ||
	       elf_file_find_symbol(file, "_ZN2v88internal7Version*");
}

/* v8::Isolate::InContext() compares one field of the Isolate with zero, so its code shows whether
 * this build's Isolate is laid out as the table says. Pointer compression would move the field. */
static bool matches_isolate_layout(const struct v8_layout *layout, const struct elf_file *file)
{
	const struct symbol *symbol = elf_file_find_symbol(file, "_ZN2v87Isolate9InContextEv");
	enum { ARM64_LOAD = 0x3e5 << 12 };
	uint32_t code[12];

	if (!symbol || !elf_file_read(file, symbol->address, code, sizeof(code)))
		return true;
	/* An arm64 load has its offset, in words, from bit 10. */
	for (size_t i = 0; BY_ARCH(false, i < G_N_ELEMENTS(code)); i++)
		if ((code[i] >> 10) == (ARM64_LOAD | layout->isolate_context / 8))
			return true;
	return BY_ARCH(memmem(code, sizeof(code), &layout->isolate_context, sizeof(uint32_t)),
		       false);
}

static void read_bytecode_sizes(struct v8_layout *layout, const struct elf_file *file)
{
	const struct symbol *sizes =
		elf_file_find_symbol(file, "_ZN2v88internal11interpreter9Bytecodes*");

	if (sizes && sizes->size <= sizeof(layout->bytecode_sizes) &&
	    elf_file_read(file, sizes->address, layout->bytecode_sizes, sizes->size))
		layout->bytecode_count = (uint32_t)sizes->size / 3;
}

bool v8_layout_read(struct v8_layout *layout, const struct elf_file *file, GError **error)
{
	struct v8_layout found = {0};

	*layout = found;
	read_constant(file, "_ZN2v88internal7Version6major_E", &layout->major);
	read_constant(file, "_ZN2v88internal7Version6minor_E", &layout->minor);
	for (size_t i = 0; i < G_N_ELEMENTS(versions); i++)
		if (versions[i].major == layout->major && versions[i].minor == layout->minor)
			found = versions[i];
	if (!found.major)
		return fail(error, "looplat supports the V8 of Node.js 18, 20, 22, 24 and 26");

	for (size_t i = 0; i < G_N_ELEMENTS(constants); i++)
		if (!read_constant(file, constants[i].symbol,
				   (char *)&found + constants[i].field) &&
		    !constants[i].is_optional)
			return fail(error, "this build lacks the symbol %s", constants[i].symbol);
	if (!matches_isolate_layout(&found, file))
		return fail(error,
			    "this build has another Isolate layout, as with pointer compression");
	read_bytecode_sizes(&found, file);
	found.heap = v8_heap_offsets_find(file, found.major);
	*layout = found;
	return true;
}
