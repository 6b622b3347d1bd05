/* Collects the symbolized frames of one raw stack, for runtime_ops.symbolize(). */
#pragma once

#include "runtime/target_process.h"

struct stack_builder {
	struct target_process *process;
	struct symbol_cache *cache;
	const struct raw_stack *raw;
	uint64_t now_ns;
	GArray *frames;		     /* struct symbolized_frame, leaf first */
	const GArray *async_callers; /* likewise, or NULL */
	bool is_leaf_imprecise;
	guint approximate_count; /* of the first frames, whose lines are approximate */
};

/* Returns an empty array for `frames`, which the caller owns. */
GArray *stack_builder_new_frames(void);

/* `function` is NULL for a frame that could not be symbolized. */
void stack_builder_add_frame(struct stack_builder *builder, const struct function *function,
			     uint32_t line);
/* Adds a frame that has a name but no source location. */
void stack_builder_add_placeholder(struct stack_builder *builder, const char *name,
				   enum origin origin);
/* Returns false, and adds nothing, if `pc` is not in a file mapping. */
bool stack_builder_add_native(struct stack_builder *builder, uint64_t pc);
/* Unwinds the copy of the stack with CFI, and adds its frames. Stops after the function named
 * `last_function`, unless that is NULL. */
void stack_builder_add_unwound(struct stack_builder *builder, const char *last_function);

/* Inserts `async_callers` after the first `index` frames, which are those of the running task. Does
 * nothing if `index` is 0. */
void stack_builder_insert_async_callers(struct stack_builder *builder, guint index);

/* Returns raw frame `index`, counted from the leaf. Call it with ascending indices: it adds a
 * placeholder where the middle of a deep stack is missing. */
const struct raw_frame *stack_builder_next_raw_frame(struct stack_builder *builder, uint32_t index);

/* Interns the frames in the stack table. */
struct symbolized_stack stack_builder_finish(struct stack_builder *builder);

static inline struct symbolized_frame *stack_builder_get_frame(const struct stack_builder *builder,
							       guint index)
{
	g_assert(index < builder->frames->len);
	return &g_array_index(builder->frames, struct symbolized_frame, index);
}
