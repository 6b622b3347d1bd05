/* The runtime_ops of CPython. */
#include "runtime/stack_builder.h"

#include "runtime/cpython/cpython_code.h"
#include "runtime/cpython/cpython_main_script.h"
#include "runtime/cpython/cpython_pool.h"
#include "runtime/pthread_layout.h"

enum { THREAD_NEXT = 8, MAX_INTERPRETERS = 256, MAX_THREADS = 20000, MAX_CACHED_CODES = 100000 };

struct loop_frame {
	bool is_found;
	bool is_reactor;   /* see CODE_IS_REACTOR */
	bool is_inherited; /* it is a caller of the fork that created this process */
};

static const char *const symbol_prefixes[] = {"_PyRuntime", "Py_Version", NULL};

static const struct cpython_layout *get_layout(const struct target_process *process)
{
	g_assert(process->runtime_state);
	return process->runtime_state;
}

static struct cpython_heap get_heap(const struct target_process *process)
{
	return (struct cpython_heap){process->space.memory_fd, get_layout(process)};
}

static bool detect(const struct target_process *process, const struct mapping *mapping)
{
	if (mapping->module != process->executable && !strstr(mapping->module->path, "/libpython"))
		return false;
	return mapping_open_elf(&process->space, mapping) &&
	       elf_file_find_symbol(mapping->module->elf, "_PyRuntime");
}

static void *attach(struct target_process *process, const struct mapping *mapping, GError **error)
{
	g_autofree struct cpython_layout *layout = g_new0(struct cpython_layout, 1);
	bool is_supported = cpython_layout_read(layout, mapping->module->elf,
						mapping_get_load_bias(mapping), error);

	process->runtime_name = "python";
	if (layout->minor)
		process->version = g_strdup_printf("CPython 3.%u", layout->minor);
	else
		process->version = g_strdup("CPython before 3.11");
	return is_supported ? g_steal_pointer(&layout) : NULL;
}

static void get_config(const struct target_process *process, struct runtime_config *config)
{
	const struct cpython_layout *layout = get_layout(process);

	config->layout.kind = RUNTIME_CPYTHON;
	config->layout.cpython = layout->unwind;
	/* The GIL's mutex and condition variable are inside _PyRuntime. */
	config->global_lock_futexes = (struct address_range){
		layout->runtime.address, layout->runtime.address + layout->runtime.size};
}

static const struct cpython_code *get_code(struct stack_builder *builder,
					   const struct raw_frame *frame)
{
	const struct target_process *process = builder->process;
	GHashTable *codes = builder->cache->data;

	if (!codes) {
		codes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)cpython_code_free);
		*builder->cache = (struct symbol_cache){codes, (GDestroyNotify)g_hash_table_unref};
	}
	struct cpython_code *code = g_hash_table_lookup(codes, (void *)frame->function_address);

	if (code && code->name_id == frame->function_id[CPYTHON_ID_NAME] &&
	    code->function->line == frame->function_id[CPYTHON_ID_FIRST_LINE])
		return code;
	if (g_hash_table_size(codes) >= MAX_CACHED_CODES)
		g_hash_table_remove_all(codes);
	code = cpython_code_read(process->space.memory_fd, get_layout(process), frame,
				 process->symbolizer);
	if (code)
		g_hash_table_insert(codes, (void *)frame->function_address, code);
	return code;
}

/* `code` is NULL if it could not be read. */
static void add_python_frame(struct stack_builder *builder, const struct raw_frame *frame,
			     const struct cpython_code *code)
{
	uint64_t offset = frame->pc - frame->function_address -
			  get_layout(builder->process)->code_instructions;
	uint32_t line = code ? cpython_code_get_line(code, offset) : 0;

	stack_builder_add_frame(builder, code ? code->function : NULL, line);
	stack_builder_get_frame(builder, builder->frames->len - 1)->is_forwarding =
		line && line == code->forwarding_line;
}

/* Returns the outermost frame that runs a loop. Omits the frames from there on, which are
 * callers of every callback and must not be attributed their time.
 *
 * A forked process also has its parent's frames, and does not run any loop that is among them. */
static struct loop_frame add_python_frames(struct stack_builder *builder)
{
	GArray *frames = builder->frames;
	struct loop_frame loop = {0};
	guint loop_index = G_MAXUINT, task_end = 0;

	for (uint32_t i = builder->raw->native_depth; i < raw_stack_get_frame_count(builder->raw);
	     i++) {
		const struct raw_frame *frame = stack_builder_next_raw_frame(builder, i);
		const struct cpython_code *code = get_code(builder, frame);

		if (code && code->flags & CODE_FORKS && builder->process->is_forked) {
			if (loop.is_found)
				break;
			loop.is_inherited = true;
		}
		if (code && code->flags & CODE_RUNS_LOOP) {
			loop_index = frames->len;
			loop.is_found = true;
			loop.is_reactor = code->flags & CODE_IS_REACTOR;
		}
		add_python_frame(builder, frame, code);
		if (code && code->is_coroutine)
			task_end = frames->len;
	}
	g_array_set_size(frames, MIN(loop_index, frames->len));
	if (task_end <= frames->len)
		stack_builder_insert_async_callers(builder, task_end);
	return loop;
}

/* Reads the thread's current stack. Adds the frames below its loop to `frames`. */
static struct loop_frame find_loop(struct target_process *process, uint64_t state, GArray *frames)
{
	g_autofree struct raw_stack *raw = g_new(struct raw_stack, 1);
	struct symbol_cache cache = {0};

	target_process_unwind(process, &(struct runtime_thread_state){.state = state}, 0, 0, 0, raw,
			      NULL);
	struct loop_frame loop = add_python_frames(&(struct stack_builder){
		.process = process, .cache = &cache, .raw = raw, .frames = frames});

	symbol_cache_clear(&cache);
	return loop.is_inherited ? (struct loop_frame){0} : loop;
}

/* PyThreadState.thread_id is the address of the thread's descriptor, at or just below `tls`. */
static uint64_t find_in_interpreter(const struct cpython_heap *heap, uint64_t interpreter,
				    uint64_t tls, int *remaining_count)
{
	uint64_t state = cpython_read_slot(heap, interpreter + heap->layout->interpreter_threads);

	for (; state && *remaining_count; --*remaining_count) {
		if (tls - cpython_read_slot(heap, state + heap->layout->thread_id) <=
		    -PTHREAD_OFFSET)
			return state;
		state = cpython_read_slot(heap, state + THREAD_NEXT);
	}
	return 0;
}

static struct runtime_thread_state describe_thread(const struct cpython_heap *heap,
						   uint64_t interpreter, uint64_t state)
{
	const struct cpython_layout *layout = heap->layout;

	return (struct runtime_thread_state){
		.state = state,
		.context_switches = state + layout->thread_context_switches,
		.gc_flag = interpreter + layout->interpreter_collecting,
		.global_lock =
			layout->runtime_gil
				? layout->runtime.address + layout->runtime_gil
				: cpython_read_slot(heap, interpreter + layout->interpreter_gil)};
}

static void add_loop_module_label(struct target_process *process)
{
	for (guint i = 0; i < process->space.mappings->len; i++) {
		const struct module *module = address_space_get_mapping(&process->space, i)->module;

		if (module && strstr(module->path, "/uvloop/loop.")) {
			target_process_add_label(process, LABEL_LOOP_MODULE, module->path);
			return;
		}
	}
}

static uint64_t find_running_tasks(struct target_process *process)
{
	const struct cpython_heap heap = get_heap(process);
	struct cpython_layout *layout = process->runtime_state;

	if (!layout->running_tasks && !layout->unwind.thread_task)
		layout->running_tasks = cpython_read_global(&heap, "_asyncio", "_current_tasks");
	return layout->running_tasks;
}

/* A thread has a state in each interpreter that it has entered. Takes the one that runs a loop, or
 * else the oldest, which is last in the list. */
static void find_thread_state(struct target_process *process, uint64_t tls, uint64_t sp,
			      struct runtime_thread_state *thread)
{
	const struct cpython_heap heap = get_heap(process);
	const struct cpython_layout *layout = heap.layout;
	g_autoptr(GArray) frames = stack_builder_new_frames();
	struct loop_frame loop = {0};
	int remaining_thread_count = MAX_THREADS;
	uint64_t interpreter =
		cpython_read_slot(&heap, layout->runtime.address + layout->runtime_interpreter);

	for (int remaining = MAX_INTERPRETERS; interpreter && !loop.is_found && remaining;
	     remaining--) {
		uint64_t state =
			find_in_interpreter(&heap, interpreter, tls, &remaining_thread_count);

		if (state) {
			*thread = describe_thread(&heap, interpreter, state);
			loop = find_loop(process, state, frames);
		}
		interpreter = cpython_read_slot(&heap, interpreter + layout->interpreter_next);
	}
	if (thread->state)
		thread->running_tasks = find_running_tasks(process);
	/* A process that looplat saw start has imported its loop only by now. */
	if (loop.is_found)
		address_space_refresh(&process->space);
	add_loop_module_label(process);
}

/* Twisted waits in a function of its own package. */
static bool is_callback_code(const struct loop_frame *loop, const struct function *function)
{
	return function && function_is_program_code(function) &&
	       !(loop->is_reactor && strstr(function->file, "/twisted/internet/"));
}

static bool is_in_callback(struct target_process *process,
			   const struct runtime_thread_state *thread)
{
	g_autoptr(GArray) frames = stack_builder_new_frames();
	struct loop_frame loop = find_loop(process, thread->state, frames);

	for (guint i = 0; loop.is_found && i < frames->len; i++)
		if (is_callback_code(&loop,
				     g_array_index(frames, struct symbolized_frame, i).function))
			return true;
	return false;
}

static enum pool_membership find_pool(const struct target_process *process,
				      struct runtime_thread_state *state, struct runtime_pool *pool)
{
	const struct cpython_heap heap = get_heap(process);

	return cpython_find_pool(&heap, state, pool);
}

static bool read_pool_queue(const struct target_process *process, struct runtime_pool *pool)
{
	const struct cpython_heap heap = get_heap(process);

	return cpython_read_pool_queue(&heap, pool);
}

static void symbolize(struct stack_builder *builder)
{
	stack_builder_add_unwound(builder, "_PyEval_EvalFrameDefault");
	add_python_frames(builder);
}

static void symbolize_async_caller(struct stack_builder *builder, const struct raw_frame *frame)
{
	add_python_frame(builder, frame, get_code(builder, frame));
}

const struct runtime_ops cpython_runtime_ops = {
	.language = "Python",
	.symbol_prefixes = symbol_prefixes,
	.detect = detect,
	.attach = attach,
	.detach = g_free,
	.find_main_script = cpython_find_main_script,
	.get_config = get_config,
	.find_thread_state = find_thread_state,
	.find_pool = find_pool,
	.read_pool_queue = read_pool_queue,
	.is_in_callback = is_in_callback,
	.symbolize = symbolize,
	.symbolize_async_caller = symbolize_async_caller,
};
