/* The object layout of one CPython build. docs/runtimes.md describes how to add a version. */
#pragma once

#include "symbols/elf_file.h"

#include <glib.h>

#include "bpf/abi/cpython_layout.h"

struct cpython_layout {
	uint32_t minor;
	struct cpython_unwind_layout unwind;
	uint32_t runtime_interpreter;
	uint32_t interpreter_threads, interpreter_collecting;
	uint32_t interpreter_next, interpreter_sys_dict;
	/* The GIL is in _PyRuntime in 3.11. Later, each interpreter has a pointer to it. */
	uint32_t runtime_gil, interpreter_gil;
	uint32_t thread_id, thread_context_switches;
	uint32_t code_instructions;
	uint8_t call_function_ex; /* the opcode of f(*args, **kwargs) */
	uint32_t unicode_text;
	/* From 3.13: the positions of three offsets in _PyRuntime's _Py_DebugOffsets. */
	uint32_t debug_offset_gc, debug_offset_collecting, debug_offset_sys_dict;

	struct symbol runtime;	/* _PyRuntime, in the process */
	uint64_t running_tasks; /* _asyncio._current_tasks, once it has been found */
};

/* Sets `minor` even on failure. `file` must define _PyRuntime. */
bool cpython_layout_read(struct cpython_layout *layout, const struct elf_file *file, uint64_t bias,
			 GError **error);
