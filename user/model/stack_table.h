/* Interned strings, functions, stacks, label sets and blocking calls. Equal objects have equal
 * addresses, across threads and processes, and live as long as the table. */
#pragma once

#include "model/label_set.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where the target loaded a function's code from. */
enum origin {
	ORIGIN_UNKNOWN,
	ORIGIN_SYSTEM,	/* a shared library, or the native code of an interpreter */
	ORIGIN_RUNTIME, /* a builtin, or the language's standard library */
	ORIGIN_LIBRARY, /* a package or its addon, or a compiler's helper in a bundle */
	ORIGIN_APP,
	ORIGIN_COUNT
};

enum function_flag {
	FUNCTION_NATIVE = 1 << 0,
	FUNCTION_NO_SYMBOL = 1 << 1, /* native code that is named by its file and offset */
	FUNCTION_ADDON = 1 << 2,     /* native code in a package's shared object */
};

/* `name`, `file` and `line` identify a function. */
struct function {
	const char *name;
	const char *file;  /* or NULL */
	uint32_t line;	   /* its first line, or 0 */
	uint32_t end_line; /* its last line, or 0 */
	/* The script or shared object that was loaded, if a source map or DWARF supplied `file`. */
	const char *module;
	enum origin origin;
	uint32_t flags; /* enum function_flag */
	uint32_t id;	/* assigned by the table, densely from 0 */
	/* A copy named "async NAME". The table sets it with the first async frame of the function.
	 */
	const struct function *marked_async;
};

enum { MAX_STACK_DEPTH = 4096 };

/* A stack is its leaf frame. NULL is the empty stack. */
struct stack {
	const struct stack *caller;
	const struct function *function;
	uint32_t line; /* the line being executed, or 0 */
	/* The call in progress is to one of the function's parameters, as in next(), or forwards
	 * its arguments, as in original.apply(this, arguments). */
	uint32_t is_forwarding : 1;
	uint32_t is_async : 1; /* it is suspended, and awaits its callee */
	/* Compiled code has no exact position here, so `line` is that of a later instruction. */
	uint32_t is_approximate : 1;
	uint32_t id : 29; /* assigned by the table, densely from 0 */
};

/* Why the kernel put a thread to sleep. */
enum wait_reason {
	WAIT_INTERRUPTIBLE,
	WAIT_DISK,
	WAIT_UNINTERRUPTIBLE,
	WAIT_FD_TABLE, /* an RCU grace period, while the descriptor table grows */
	WAIT_REASON_COUNT
};

enum wait_target { TARGET_NONE, TARGET_FILE, TARGET_PIPE, TARGET_SOCKET, TARGET_COUNT };

/* The system call or page fault in which a thread sleeps. */
struct blocking_call {
	/* "read", or "syscall_N" for a number without a known name. NULL in a page fault. */
	const char *syscall;
	const char *path; /* of the target, or NULL. "…" marks a truncated end. */
	int32_t fd;	  /* if there is a target but no `path`; negative if unknown */
	enum wait_reason reason;
	enum wait_target target;
};

struct stack_table;

struct stack_table *stack_table_new(void);
void stack_table_free(struct stack_table *table);

/* These copy their arguments, and pass every string through sanitize_text(). */
const char *stack_table_intern_text(struct stack_table *table, const char *untrusted);
const struct function *stack_table_intern_function(struct stack_table *table,
						   const struct function *function);
/* `frame->caller` and `frame->function` must be interned. */
const struct stack *stack_table_intern_frame(struct stack_table *table, const struct stack *frame);
const struct blocking_call *stack_table_intern_call(struct stack_table *table,
						    const struct blocking_call *call);
/* Returns `labels` with `key` set to `value`. */
const struct label_set *stack_table_add_label(struct stack_table *table,
					      const struct label_set *labels, const char *key,
					      const char *value);

/* Returns the approximate size in bytes of everything but the frames. */
size_t stack_table_get_size(const struct stack_table *table);
/* True once the table is so large that callers should omit the least informative frames. */
bool stack_table_is_full(const struct stack_table *table);

static inline const struct stack *stack_table_push(struct stack_table *table,
						   const struct stack *caller,
						   const struct function *function, uint32_t line)
{
	return stack_table_intern_frame(table, &(struct stack){caller, function, line});
}

/* Returns the function by which flame graphs and exports show `frame`. */
static inline const struct function *stack_get_shown_function(const struct stack *frame)
{
	return frame->is_async ? frame->function->marked_async : frame->function;
}
