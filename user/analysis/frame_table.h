/* Applies the frame rules, --app and --ignore to each distinct function and stack, once. */
#pragma once

#include "model/event.h"
#include "rules/frame_rules.h"
#include "rules/remedy_rules.h"

struct function_info {
	const struct function *function;
	enum origin origin;  /* after --app */
	const char *package; /* interned; NULL outside ORIGIN_LIBRARY */
	struct frame_annotation annotation;
	unsigned evidence;	 /* enum evidence */
	bool is_in_main_package; /* the one that has the main script */
	bool is_ignored;
	bool is_anonymous;
};

/* The kinds of frame that can be a culprit, most preferred first. */
enum tier {
	TIER_APP = 1 << 0,
	TIER_MAIN_PACKAGE = 1 << 1,
	TIER_PACKAGE_ENTRY = 1 << 2,
	TIER_RUNTIME_ENTRY = 1 << 3,
};

/* A frame, and what follows from the stack that ends in it. User code is ORIGIN_APP or
 * ORIGIN_LIBRARY. */
struct frame_info {
	const struct stack *stack;
	const struct function_info *function;
	const struct frame_info *caller;

	/* The frames of this stack that can be a culprit form a list, deepest first. */
	const struct frame_info *candidate, *next_candidate;
	/* `function`, or the named function that encloses it. */
	const struct function_info *owner;

	const struct frame_info *user_frame; /* the deepest of running user code, or NULL */
	const struct function_info *root;    /* the outermost outside ORIGIN_SYSTEM, or NULL */
	/* Of the call that `user_frame` is making. */
	struct frame_annotation annotation;
	uint32_t stack_flags; /* enum frame_flag, of all frames */
	uint16_t depth;
	uint8_t tiers;	      /* enum tier; 0 unless it is a candidate */
	bool is_recursive;    /* `function` is also among its callers */
	bool is_off_loop;     /* see FRAME_LEAVES_LOOP */
	bool has_loader_root; /* the module loader, and no callback, began this stack */
};

struct frame_table;

struct frame_table *frame_table_new(struct stack_table *stacks);
void frame_table_free(struct frame_table *table);
/* These two apply to functions that have not been looked up yet. The globs are comma-separated, or
 * NULL. */
void frame_table_set_globs(struct frame_table *table, const char *app_globs,
			   const char *ignored_globs);
void frame_table_add_main_package(struct frame_table *table, const char *package);
/* Returns NULL for the empty stack. The result lives as long as `table`. */
const struct frame_info *frame_table_lookup(struct frame_table *table, const struct stack *stack);

/* Returns the deepest candidate in the stack that counts as `function`, or NULL. */
const struct frame_info *frame_find_candidate(const struct frame_info *leaf,
					      const struct function_info *function);

static inline bool is_user_code(const struct function_info *function)
{
	return function->origin == ORIGIN_APP || function->origin == ORIGIN_LIBRARY;
}

static inline bool is_system_code(const struct function_info *function)
{
	return function->origin == ORIGIN_SYSTEM || function->origin == ORIGIN_UNKNOWN;
}

static inline uint32_t frame_get_stack_flags(const struct frame_info *leaf)
{
	return leaf ? leaf->stack_flags : 0;
}

static inline struct frame_annotation frame_get_annotation(const struct frame_info *leaf)
{
	return leaf ? leaf->annotation : (struct frame_annotation){0};
}
