/* The runtime_ops of V8, for Node.js and other embedders. */
#include "runtime/stack_builder.h"

#include "runtime/v8/v8_code.h"
#include "runtime/v8/v8_isolate.h"
#include "util/string_util.h"
#include "bpf/abi/uprobe.h"
#include "bpf/runtime/v8_unwinder.h"
#include "runtime/v8/node_main_script.h"

/* Smaller mappings are skipped without opening their file. */
enum { MIN_V8_CODE_BYTES = 4 << 20 };
/* Bounds the caches of a program that keeps evaluating new code. */
enum { MAX_CACHED_FUNCTIONS = 200000 };

struct isolate_cache {
	struct v8_function_cache functions;
	struct v8_code_cache codes;
};

static const char *const symbol_prefixes[] = {
	"v8dbg_",
	"_ZN2v88internal7Version",
	"_ZN2v87Isolate9InContextEv",
	"_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
	"_ZN4node21InternalCallbackScopeC1",
	"_ZN4node11Environment27RunAndClearNativeImmediates",
	V8_HEAP_SYMBOL_PREFIXES,
	NULL,
};

static const struct uprobe_site callback_uprobes[] = {
	{"_ZN4node21InternalCallbackScopeC1EPNS_11Environment*", PROBE_CALLBACK, SCOPE_FIRST,
	 false},
	{"_ZN4node21InternalCallbackScopeC1EPNS_9AsyncWrapEi", PROBE_CALLBACK, SCOPE_MAYBE_SECOND,
	 true},
	{"_ZN4node11Environment27RunAndClearNativeImmediatesEb", PROBE_CALLBACK, SCOPE_INTERNAL,
	 true},
	{0},
};

static const struct v8_layout *get_layout(const struct target_process *process)
{
	g_assert(process->runtime_state);
	return process->runtime_state;
}

static bool detect(const struct target_process *process, const struct mapping *mapping)
{
	return mapping->end - mapping->start >= MIN_V8_CODE_BYTES &&
	       mapping_open_elf(&process->space, mapping) && v8_is_in_file(mapping->module->elf);
}

static void *attach(struct target_process *process, const struct mapping *mapping, GError **error)
{
	const struct elf_file *file = mapping->module->elf;
	g_autofree struct v8_layout *layout = g_new0(struct v8_layout, 1);
	bool is_supported = v8_layout_read(layout, file, error);

	process->runtime_name = elf_file_find_symbol(file, "_ZN4node*") ? "node" : "v8";
	process->version = g_strdup_printf("V8 %u.%u", layout->major, layout->minor);
	return is_supported ? g_steal_pointer(&layout) : NULL;
}

static uint32_t classify_thread(const struct target_process *process,
				const struct thread_info *thread)
{
	if (thread->is_main)
		return THREAD_IS_MAIN_LOOP;
	if (thread->state->state)
		return THREAD_IS_WORKER;
	/* In an unsupported build no Isolate is found, so the thread can still be a Worker. */
	return process->runtime_state ? THREAD_IS_INTERNAL : 0;
}

static const struct uprobe_site *list_callback_uprobes(const struct target_process *process)
{
	return callback_uprobes;
}

static void get_config(const struct target_process *process, struct runtime_config *config)
{
	config->layout.kind = RUNTIME_V8;
	config->layout.v8 = get_layout(process)->unwind;
}

static void find_thread_state(struct target_process *process, uint64_t tls, uint64_t sp,
			      struct runtime_thread_state *state)
{
	struct v8_heap heap = {process->space.memory_fd, get_layout(process), NULL};
	bool had_isolate = state->state;

	v8_find_thread_state(&heap, tls, sp, state);
	/* V8 remaps its builtins while it initializes an Isolate, so earlier mappings are outdated.
	 * The Isolate can be found before that, but Node's async ids cannot. */
	if ((state->state && !had_isolate) || state->async_ids)
		process->space.is_stale = true;
}

static bool is_in_callback(struct target_process *process, const struct runtime_thread_state *state)
{
	return v8_is_js_on_stack(process->space.memory_fd, &get_layout(process)->unwind,
				 state->state);
}

static struct heap_usage read_heap_usage(const struct target_process *process,
					 const struct runtime_thread_state *state)
{
	return v8_heap_usage_read(process->space.memory_fd, &get_layout(process)->heap,
				  state->state);
}

static void free_cache(void *data)
{
	struct isolate_cache *cache = data;

	v8_code_cache_clear(&cache->codes);
	v8_function_cache_clear(&cache->functions);
	g_free(cache);
}

static struct isolate_cache *get_cache(const struct stack_builder *builder)
{
	return builder->cache->data;
}

static void prepare_cache(struct stack_builder *builder)
{
	const struct target_process *process = builder->process;
	struct isolate_cache *cache = get_cache(builder);

	if (!cache || g_hash_table_size(cache->functions.by_identity) > MAX_CACHED_FUNCTIONS) {
		symbol_cache_clear(builder->cache);
		cache = g_new(struct isolate_cache, 1);
		v8_function_cache_init(&cache->functions, process->space.memory_fd,
				       get_layout(process), process->symbolizer,
				       process->space.pid);
		v8_code_cache_init(&cache->codes);
		*builder->cache = (struct symbol_cache){cache, free_cache};
	}
	v8_function_cache_expire(&cache->functions, builder->now_ns);
}

static bool is_generated_code(struct stack_builder *builder, uint64_t pc)
{
	const struct mapping *mapping = address_space_find_mapping(&builder->process->space, pc);

	return !mapping || !mapping->module;
}

static bool add_compiled(struct stack_builder *builder, struct v8_function *function,
			 const struct raw_frame *frame, uint64_t pc)
{
	return v8_code_expand(&get_cache(builder)->codes, &get_cache(builder)->functions, function,
			      frame->function_address, pc, builder->now_ns, builder->frames);
}

/* A frameless builtin, or a function's prologue, runs on its caller's frame. The caller's pc is
 * then a return address near the top of the stack. */
static bool add_frameless_caller(struct stack_builder *builder, struct v8_function *function,
				 const struct raw_frame *frame)
{
	for (int i = 0; i < STACK_TOP_WORDS; i++) {
		uint64_t word = builder->raw->top_words[i];
		const struct mapping *mapping =
			address_space_find_cached_mapping(&builder->process->space, word);

		if (mapping && !mapping->module && add_compiled(builder, function, frame, word - 1))
			return true;
	}
	return false;
}

static void add_js(struct stack_builder *builder, const struct raw_frame *frame, bool is_leaf)
{
	struct v8_function_cache *functions = &get_cache(builder)->functions;
	struct v8_function *function = v8_function_cache_find_by_frame(functions, frame);
	/* Subtract 1, because a return address can belong to the next line. */
	uint64_t pc = is_leaf ? frame->pc : frame->pc - 1;
	bool is_compiled = frame->pc && is_generated_code(builder, pc);

	if (is_leaf && !is_compiled)
		stack_builder_add_native(builder, pc);
	if (!function || !function->script) {
		/* Skip unnamed builtins, with which V8 resumes or binds a function. */
		if (!function || *function->function->name)
			stack_builder_add_frame(builder, function ? function->function : NULL, 0);
		return;
	}
	if (is_compiled && add_compiled(builder, function, frame, pc))
		return;
	if (is_leaf && add_frameless_caller(builder, function, frame)) {
		builder->is_leaf_imprecise |= is_compiled;
		return;
	}
	const GArray *positions = NULL;

	if (frame->bytecode_offset && !is_compiled)
		positions = v8_function_get_positions(functions, function, frame->function_address);
	int64_t offset = (int64_t)frame->bytecode_offset -
			 get_layout(builder->process)->bytecode_header + V8_HEAP_TAG;
	struct symbolized_frame symbolized = v8_function_get_frame(
		function,
		positions ? v8_positions_find(positions, offset).script_offset : V8_NO_OFFSET);

	builder->is_leaf_imprecise |= !positions;
	g_array_append_val(builder->frames, symbolized);
}

static void add_regex(struct stack_builder *builder)
{
	const struct raw_stack *raw = builder->raw;
	bool is_wide = raw->flags & STACK_WIDE_PATTERN;
	uint32_t length = MIN(raw->pattern_length, (uint32_t)STACK_PATTERN_BYTES >> is_wide);
	g_autofree char *pattern = v8_text_to_utf8(
		&(struct v8_text){(void *)raw->pattern, length, is_wide}, 0, length);
	bool is_compiled = is_generated_code(builder, raw->frames[0].pc);
	g_autofree char *literal =
		pattern && length ? g_strdup_printf("/%s%s/", pattern,
						    length < raw->pattern_length ? "…" : "")
				  : g_strdup("a pattern that could not be read");
	g_autofree char *name = g_strdup_printf(REGEX_NAME_PREFIX "%s (%s)", literal,
						is_compiled ? "compiled" : "interpreted");
	struct function function = {.name = name, .origin = ORIGIN_RUNTIME};

	stack_builder_add_frame(
		builder,
		stack_table_intern_function(builder->process->symbolizer->stacks, &function), 0);
}

/* Avoids loading V8's large .eh_frame when the frame pointer chain is complete. */
static bool needs_cfi(struct stack_builder *builder)
{
	const struct raw_stack *raw = builder->raw;
	const struct mapping *leaf =
		raw->native_depth
			? address_space_find_mapping(&builder->process->space, raw->frames[0].pc)
			: NULL;

	return raw->copied_bytes && leaf && leaf->module &&
	       (raw->flags & STACK_NEEDS_CFI || leaf->module != builder->process->runtime_module);
}

/* Removes the builtins that V8 runs between two JavaScript functions. */
static void remove_trampolines(struct stack_builder *builder)
{
	GArray *frames = builder->frames;
	guint kept_count = MIN(frames->len, 1);

	for (guint i = 1; i < frames->len; i++) {
		const struct function *function = stack_builder_get_frame(builder, i)->function;
		bool is_native = function && function->origin == ORIGIN_SYSTEM && function->file;

		if (!is_native ||
		    !(g_str_has_prefix(function->name, "Builtins_") ||
		      (function->flags & FUNCTION_NO_SYMBOL &&
		       g_str_equal(function->file, builder->process->runtime_module->path))))
			*stack_builder_get_frame(builder, kept_count++) =
				*stack_builder_get_frame(builder, i);
	}
	g_array_set_size(frames, kept_count);
}

/* Below an entry frame without JavaScript, a local variable of a native frame can equal the marker
 * of a WebAssembly frame. Generated code is in no file. */
static bool is_wasm_frame(struct stack_builder *builder, const struct raw_frame *frame)
{
	return frame->kind == FRAME_WASM && is_generated_code(builder, frame->pc);
}

static void symbolize(struct stack_builder *builder)
{
	const struct raw_stack *raw = builder->raw;
	bool skips_native_frames = raw->flags & STACK_IN_REGEX && raw->depth;
	uint32_t first = 0;

	prepare_cache(builder);
	if (skips_native_frames) {
		add_regex(builder);
	} else if (needs_cfi(builder)) {
		stack_builder_add_unwound(builder, NULL);
		first = raw->native_depth;
	}
	for (uint32_t i = first; i < raw_stack_get_frame_count(raw); i++) {
		const struct raw_frame *frame = stack_builder_next_raw_frame(builder, i);

		skips_native_frames &= frame->kind != FRAME_MANAGED;
		if (frame->kind == FRAME_MANAGED)
			add_js(builder, frame, !i);
		else if (frame->kind == FRAME_TASK_ENTRY)
			stack_builder_insert_async_callers(builder, builder->frames->len);
		else if (is_wasm_frame(builder, frame))
			stack_builder_add_placeholder(builder, "(WebAssembly)", ORIGIN_RUNTIME);
		else if (frame->pc && !skips_native_frames &&
			 !stack_builder_add_native(builder, frame->pc - !!i))
			builder->is_leaf_imprecise |= !i;
	}
	remove_trampolines(builder);
}

static void symbolize_async_caller(struct stack_builder *builder, const struct raw_frame *frame)
{
	prepare_cache(builder);
	add_js(builder, frame, false);
}

const struct runtime_ops v8_runtime_ops = {
	.language = "JavaScript",
	.flags = RUNTIME_HAS_PRIVATE_EPOLL_LOOPS | RUNTIME_IGNORES_NATIVE_CHILDREN |
		 RUNTIME_REQUIRES_LIBUV,
	.symbol_prefixes = symbol_prefixes,
	.detect = detect,
	.attach = attach,
	.detach = g_free,
	.find_main_script = node_find_main_script,
	.classify_thread = classify_thread,
	.list_callback_uprobes = list_callback_uprobes,
	.get_config = get_config,
	.find_thread_state = find_thread_state,
	.is_in_callback = is_in_callback,
	.read_heap_usage = read_heap_usage,
	.symbolize = symbolize,
	.symbolize_async_caller = symbolize_async_caller,
};
