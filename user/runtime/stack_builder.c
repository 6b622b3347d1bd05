#include "runtime/stack_builder.h"

#include "runtime/native/native_symbolizer.h"
#include "symbols/cfi_unwinder.h"
#include "bpf/abi/arch.h"

GArray *stack_builder_new_frames(void)
{
	return g_array_sized_new(FALSE, FALSE, sizeof(struct symbolized_frame), STACK_MAX_FRAMES);
}

void stack_builder_add_frame(struct stack_builder *builder, const struct function *function,
			     uint32_t line)
{
	struct symbolized_frame frame = {function, line};

	g_array_append_val(builder->frames, frame);
}

void stack_builder_add_placeholder(struct stack_builder *builder, const char *name,
				   enum origin origin)
{
	stack_builder_add_frame(
		builder,
		stack_table_intern_function(builder->process->symbolizer->stacks,
					    &(struct function){.name = name, .origin = origin}),
		0);
}

bool stack_builder_add_native(struct stack_builder *builder, uint64_t signed_pc)
{
	struct target_process *process = builder->process;
	/* The kernel side records return addresses as they are on the stack. */
	uint64_t pc = strip_pointer_signature(signed_pc);
	const struct mapping *mapping = address_space_find_mapping(&process->space, pc);

	if (!mapping || !mapping->module)
		return false;
	bool is_program = !process->runtime_module && !process->has_unread_code &&
			  mapping->module == process->executable;

	for (const struct symbolized_frame *frame = native_symbolize(
		     process->symbolizer, &process->space, mapping, pc, is_program);
	     frame->function; frame++)
		stack_builder_add_frame(builder, frame->function, frame->line);
	return true;
}

static void add_generated(struct stack_builder *builder, uint64_t pc)
{
	struct target_process *process = builder->process;
	const char *name =
		perf_map_find_name(&process->perf_map, process->space.pid, pc, builder->now_ns);

	if (name)
		stack_builder_add_placeholder(builder, name, ORIGIN_APP);
	else if (address_space_find_mapping(&process->space, pc))
		stack_builder_add_placeholder(builder, "(generated code)", ORIGIN_SYSTEM);
}

void stack_builder_add_unwound(struct stack_builder *builder, const char *last_function)
{
	const struct raw_stack *raw = builder->raw;
	struct cfi_frame frame = {
		.pc = raw->frames[0].pc,
		.sp = raw->sp,
		.fp = raw->fp,
		.copy = (const uint8_t *)&raw->frames[raw_stack_get_frame_count(raw)],
		.copy_start = raw->sp,
		.copy_bytes = raw->copied_bytes,
		.link_register = BY_ARCH(0, raw->top_words[0]),
	};
	GArray *frames = builder->frames;

	/* Subtract 1, because a return address can belong to the next function. */
	for (uint64_t pc = frame.pc; frames->len < STACK_MAX_FRAMES; pc = frame.pc - 1) {
		if (!stack_builder_add_native(builder, pc) && !builder->process->runtime_state)
			add_generated(builder, pc);
		if (last_function && frames->len &&
		    g_str_equal(stack_builder_get_frame(builder, frames->len - 1)->function->name,
				last_function))
			return;
		if (!raw->copied_bytes || !cfi_unwind_step(&frame, &builder->process->space, pc))
			return;
	}
}

void stack_builder_insert_async_callers(struct stack_builder *builder, guint index)
{
	if (builder->async_callers && index)
		g_array_insert_vals(builder->frames, index, builder->async_callers->data,
				    builder->async_callers->len);
}

const struct raw_frame *stack_builder_next_raw_frame(struct stack_builder *builder, uint32_t index)
{
	const struct raw_stack *raw = builder->raw;

	if (raw->depth <= STACK_MAX_FRAMES || index < STACK_LEAF_FRAMES)
		return &raw->frames[index];
	if (index == STACK_LEAF_FRAMES)
		stack_builder_add_placeholder(builder, "(cut)", ORIGIN_SYSTEM);
	return &raw->frames[STACK_LEAF_FRAMES + (raw->depth + index) % STACK_ROOT_FRAMES];
}

/* Returns the length of the prefix of `file` that is its package's directory, or 0. */
static size_t get_package_prefix_length(const char *file)
{
	const char *parent = g_strrstr(file, "node_modules/");

	if (!parent)
		parent = g_strrstr(file, "-packages/");
	if (!parent)
		return 0;
	const char *name = strchr(parent, '/') + 1, *end = strchrnul(name, '/');

	/* A scoped name has two components. */
	if (*name == '@' && *end)
		end = strchrnul(end + 1, '/');
	return (size_t)(end - file);
}

static bool is_same_package(const struct function *first, const struct function *second)
{
	const char *first_file = first->file ?: "", *second_file = second->file ?: "";
	size_t length = get_package_prefix_length(first_file);

	return first->origin == second->origin &&
	       length == get_package_prefix_length(second_file) &&
	       !strncmp(first_file, second_file, length);
}

/* Whether a frame is kept when the stack table is full. `outer` is the nearest calling function
 * of the application or a package, or NULL. */
static bool is_essential(const struct function *function, const struct function *outer)
{
	if (function->origin == ORIGIN_LIBRARY)
		return !outer || !is_same_package(function, outer);
	return function->origin == ORIGIN_APP ||
	       (function->origin == ORIGIN_RUNTIME && !(function->flags & FUNCTION_NATIVE));
}

static const struct stack *intern_frames(struct stack_builder *builder)
{
	struct symbolizer *symbolizer = builder->process->symbolizer;
	const GArray *frames = builder->frames;
	const struct stack *stack = NULL;
	const struct function *outer = NULL;
	bool is_full = stack_table_is_full(symbolizer->stacks);
	uint64_t unnamed_count = 0;

	for (guint i = frames->len; i--;) {
		struct symbolized_frame frame = g_array_index(frames, struct symbolized_frame, i);

		unnamed_count += !frame.function;
		builder->is_leaf_imprecise |= !frame.function && !frame.is_async;
		if (!frame.function)
			frame.function = stack_table_intern_function(
				symbolizer->stacks, &(struct function){.name = "(unknown)"});
		symbolizer->lost.script_frames += frame.function->origin != ORIGIN_SYSTEM &&
						  !(frame.function->flags & FUNCTION_NATIVE);
		bool is_kept = frames->len - i < MAX_STACK_DEPTH &&
			       (!is_full || is_essential(frame.function, outer));

		/* The leaf has no call in progress. */
		frame.is_forwarding &= i > 0;
		if (is_kept || !i)
			stack = stack_table_intern_frame(
				symbolizer->stacks,
				&(struct stack){stack, frame.function, frame.line,
						frame.is_forwarding, frame.is_async,
						frame.line && i < builder->approximate_count});
		if (function_is_program_code(frame.function))
			outer = frame.function;
	}
	symbolizer->lost.samples++;
	symbolizer->lost.unnamed_frames += unnamed_count;
	symbolizer->lost.unnamed_samples += unnamed_count || !stack;

	return stack;
}

struct symbolized_stack stack_builder_finish(struct stack_builder *builder)
{
	if (builder->raw->flags & STACK_TRUNCATED)
		stack_builder_add_placeholder(builder, "(cut)", ORIGIN_SYSTEM);
	const struct stack *stack = intern_frames(builder);

	return (struct symbolized_stack){stack, builder->is_leaf_imprecise};
}
