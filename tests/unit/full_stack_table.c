/* Which frames a capture keeps once the stack table is full, and in a very deep stack. */
#include "runtime/stack_builder.h"

#include "unit.h"

/* Root first. */
static const struct function functions[] = {
	{"node::Start", "/usr/bin/node", .origin = ORIGIN_SYSTEM, .flags = FUNCTION_NATIVE},
	{"emit", "node:events", .origin = ORIGIN_RUNTIME},
	{"route", "/srv/node_modules/@web/router/index.js", .origin = ORIGIN_LIBRARY},
	{"next", "/srv/node_modules/@web/router/lib/layer.js", .origin = ORIGIN_LIBRARY},
	{"parse", "/srv/node_modules/@web/parser/index.js", .origin = ORIGIN_LIBRARY},
	{"handler", "/srv/app.js", .origin = ORIGIN_APP},
	{"serialize", "/srv/node_modules/@web/parser/index.js", .origin = ORIGIN_LIBRARY},
	{"visit", "/srv/node_modules/@web/parser/visit.js", .origin = ORIGIN_LIBRARY},
	{"JSON.stringify", .origin = ORIGIN_RUNTIME},
	{"Serialize", "/usr/bin/node", .origin = ORIGIN_SYSTEM, .flags = FUNCTION_NATIVE},
	{"memcpy", "/lib/libc.so.6", .origin = ORIGIN_SYSTEM, .flags = FUNCTION_NATIVE},
};

/* `raw->depth` is how often the functions repeat. */
static void add_test_frames(struct stack_builder *builder)
{
	for (size_t i = builder->raw->depth * G_N_ELEMENTS(functions); i--;)
		stack_builder_add_frame(
			builder,
			stack_table_intern_function(builder->process->symbolizer->stacks,
						    &functions[i % G_N_ELEMENTS(functions)]),
			0);
}

static const struct stack *symbolize_stack(struct stack_table *stacks, uint32_t repeat_count)
{
	struct runtime_ops runtime = {.symbolize = add_test_frames};
	struct target_process process = {.symbolizer = &(struct symbolizer){stacks},
					 .runtime = &runtime,
					 .runtime_state = &runtime};

	return target_process_symbolize(&process, NULL, &(struct raw_stack){.depth = repeat_count},
					NULL, 0)
		.stack;
}

static void test_full_table_keeps_the_frames_that_attribution_needs(void **state)
{
	struct stack_table *stacks = stack_table_new();
	const struct function *filler = stack_table_intern_function(stacks, &functions[0]);
	g_autoptr(GString) names = g_string_new(NULL);

	for (uint32_t line = 0; !stack_table_is_full(stacks); line++)
		stack_table_push(stacks, NULL, filler, line);
	for (const struct stack *frame = symbolize_stack(stacks, 1); frame; frame = frame->caller)
		g_string_append_printf(names, "%s ", frame->function->name);
	assert_string_equal(names->str,
			    "memcpy JSON.stringify serialize handler parse route emit ");
	stack_table_free(stacks);
}

static void test_depth_is_limited_to_what_a_reader_accepts(void **state)
{
	struct stack_table *stacks = stack_table_new();
	const struct stack *stack = symbolize_stack(stacks, MAX_STACK_DEPTH);
	int depth = 0;

	assert_string_equal(stack->function->name, "memcpy");
	for (; stack; stack = stack->caller)
		depth++;
	assert_int_equal(depth, MAX_STACK_DEPTH);
	stack_table_free(stacks);
}

RUN_TESTS(cmocka_unit_test(test_full_table_keeps_the_frames_that_attribution_needs),
	  cmocka_unit_test(test_depth_is_limited_to_what_a_reader_accepts))
