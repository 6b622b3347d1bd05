#include "runtime/target_process.h"

#include "bpf/runtime/context_reader.h"
#include "bpf/runtime/unwinder.h"
#include "runtime/request_labels.h"
#include "runtime/stack_builder.h"
#include "runtime/unsupported.h"
#include "util/procfs.h"
#include "util/string_util.h"

static const struct module *find_executable(const struct address_space *space)
{
	g_autofree char *path = procfs_read_link(space->pid, "exe");

	for (guint i = 0; path && i < space->mappings->len; i++) {
		const struct module *module = address_space_get_mapping(space, i)->module;

		/* `path` can end in " (deleted)". */
		if (module && g_str_has_prefix(path, module->path))
			return module;
	}
	return NULL;
}

/* Tests PF_FORKNOEXEC in the ninth field of /proc/PID/stat. The second can contain any byte. */
static bool is_forked(uint32_t pid)
{
	enum { PF_FORKNOEXEC = 0x40, FLAGS_INDEX = 7 };
	g_autofree char *stat = procfs_read_file(pid, "stat");
	g_auto(GStrv) fields = g_strsplit(strrchr(stat ?: "", ')') ?: "", " ", FLAGS_INDEX + 2);

	return g_strv_length(fields) > FLAGS_INDEX &&
	       g_ascii_strtoull(fields[FLAGS_INDEX], NULL, 10) & PF_FORKNOEXEC;
}

void target_process_add_label(struct target_process *process, const char *key, const char *value)
{
	/* `looplat doctor` opens a process without a stack table. */
	if (process->symbolizer->stacks)
		process->labels = stack_table_add_label(process->symbolizer->stacks,
							process->labels, key, value);
}

static void add_script_label(struct target_process *process)
{
	uint32_t pid = process->space.pid;
	g_auto(GStrv) arguments = procfs_read_command_line(pid);
	g_autofree char *path = procfs_read_link(pid, "exe");

	if (!process->runtime->find_main_script || !path || !arguments[0])
		return;
	g_autofree char *executable = g_path_get_basename(path);
	g_autofree char *script =
		process->runtime->find_main_script(pid, executable, arguments + 1);

	if (script)
		target_process_add_label(process, LABEL_SCRIPT, script);
}

static void report_unsupported(struct target_process *process, const char *reason,
			       const char *language)
{
	process->has_unread_code = true;
	target_process_add_label(process, LABEL_UNREAD_LANGUAGE, language);
	symbolizer_emit_note(process->symbolizer, process->space.pid,
			     "%s. Turns are timed and native code is named, but %s is not, so the "
			     "cause of its time is unknown.",
			     reason, language);
}

static void attach_runtime(struct target_process *process)
{
	g_autoptr(GError) error = NULL;
	const struct mapping *mapping;
	const struct runtime_ops *runtime = runtime_detect(process, &mapping);

	if (!runtime)
		return;
	process->runtime = runtime;
	process->runtime_module = mapping->module;
	process->runtime_state = runtime->attach(process, mapping, &error);
	g_assert(!process->runtime_state != !error);
	add_script_label(process);
	if (!error)
		return;
	g_prefix_error(&error, "%s has an unknown %s: ", mapping->module->path, process->version);
	report_unsupported(process, error->message, runtime->language);
}

static void inspect_executable(struct target_process *process)
{
	g_autofree char *program = g_path_get_basename(process->executable->path);

	target_process_add_label(process, LABEL_PROGRAM, program);
	if (process->runtime_module || !process->executable->elf)
		return;
	const struct unsupported_runtime *runtime = unsupported_find_runtime(process->executable);

	if (!runtime)
		return;
	process->runtime_name = runtime->name;
	report_unsupported(process, runtime->reason, "JavaScript");
}

static void inspect_mappings(struct target_process *process)
{
	const struct module *previous_executable = process->executable;

	process->executable = find_executable(&process->space);
	if (!process->runtime_module)
		attach_runtime(process);
	if (process->executable && process->executable != previous_executable)
		inspect_executable(process);
	/* Bun and Deno export libuv's functions for addons, but have no such pool. */
	if (process->runtime_module || !process->has_unread_code)
		process->libuv = libuv_find(&process->space, process->runtime_module);
}

struct target_process *target_process_open(struct symbolizer *symbolizer, uint32_t pid,
					   GError **error)
{
	struct target_process *process = g_new0(struct target_process, 1);
	g_autofree char *directory = procfs_read_link(pid, "cwd");

	process->symbolizer = symbolizer;
	process->runtime = &native_runtime_ops;
	process->runtime_name = "native";
	process->is_forked = is_forked(pid);
	process->directory = sanitize_text(directory ? directory : "/");
	if (!address_space_open(&process->space, pid, symbolizer->modules, error)) {
		target_process_free(process);
		return NULL;
	}
	process->space.downloader = symbolizer->downloader;
	process->space.symbol_prefixes = runtime_get_symbol_prefixes();
	inspect_mappings(process);
	return process;
}

void target_process_free(struct target_process *process)
{
	if (process->runtime_state)
		process->runtime->detach(process->runtime_state);
	address_space_close(&process->space);
	perf_map_clear(&process->perf_map);
	g_free(process->directory);
	g_free(process->version);
	g_free(process);
}

void target_process_refresh(struct target_process *process)
{
	bool lacks_libuv =
		target_process_has_flag(process, RUNTIME_REQUIRES_LIBUV) && !process->libuv.elf;

	if (process->runtime_module && !lacks_libuv)
		return;
	address_space_refresh(&process->space);
	inspect_mappings(process);
}

bool target_process_is_fully_loaded(const struct target_process *process)
{
	return target_process_has_flag(process, RUNTIME_REQUIRES_LIBUV) && process->libuv.elf;
}

void target_process_list_modules(const struct target_process *process, GHashTable *set)
{
	for (guint i = 0; i < process->space.mappings->len; i++)
		g_hash_table_add(set, address_space_get_mapping(&process->space, i)->module);
	g_hash_table_add(set, (void *)process->executable);
	g_hash_table_add(set, (void *)process->runtime_module);
	g_hash_table_add(set, (void *)process->libuv.module);
}

const char *target_process_get_no_loop_reason(const struct target_process *process)
{
	/* runtime_detect() has opened the executable. */
	if (!process->executable || !process->executable->elf)
		return NULL;
	return unsupported_get_no_loop_reason(process->executable);
}

struct runtime_config target_process_get_config(const struct target_process *process)
{
	struct runtime_config config;

	/* An initializer may leave the unused bytes of the layout's union undefined. */
	memset(&config, 0, sizeof(config));
	config.pool_idle_futexes = libuv_get_idle_futexes(&process->libuv);
	if (process->runtime_state)
		process->runtime->get_config(process, &config);
	return config;
}

const struct uprobe_site *target_process_list_callback_uprobes(const struct target_process *process)
{
	if (!process->runtime->list_callback_uprobes)
		return NULL;
	return process->runtime->list_callback_uprobes(process);
}

uint32_t target_process_classify_thread(const struct target_process *process,
					const struct thread_info *thread)
{
	/* An extension module can start native threads in a managed runtime. */
	uint32_t flags = native_runtime_ops.classify_thread(process, thread);

	if (process->runtime_module && process->runtime->classify_thread)
		flags |= process->runtime->classify_thread(process, thread);
	return flags;
}

bool target_process_is_libuv_thread(const struct target_process *process, uint64_t tls)
{
	return libuv_is_pool_thread(&process->libuv, process->space.memory_fd, tls);
}

enum pool_membership target_process_find_pool(const struct target_process *process,
					      struct runtime_thread_state *state,
					      struct runtime_pool *pool)
{
	if (!target_process_has_managed_pools(process))
		return MEMBERSHIP_NONE;
	return state->state ? process->runtime->find_pool(process, state, pool)
			    : MEMBERSHIP_UNKNOWN;
}

bool target_process_read_pool_queue(const struct target_process *process, struct runtime_pool *pool)
{
	return process->runtime->read_pool_queue(process, pool);
}

void target_process_find_thread_state(struct target_process *process, uint64_t tls, uint64_t sp,
				      struct runtime_thread_state *state)
{
	if (process->runtime_state)
		process->runtime->find_thread_state(process, tls, sp, state);
}

bool target_process_is_in_callback(struct target_process *process,
				   const struct runtime_thread_state *state)
{
	return process->runtime_state && state->state &&
	       process->runtime->is_in_callback(process, state);
}

struct heap_usage target_process_read_heap_usage(const struct target_process *process,
						 const struct runtime_thread_state *state)
{
	if (!process->runtime_state || !process->runtime->read_heap_usage || !state->state)
		return (struct heap_usage){0};
	return process->runtime->read_heap_usage(process, state);
}

void target_process_unwind(const struct target_process *process,
			   const struct runtime_thread_state *state, uint64_t pc, uint64_t sp,
			   uint64_t fp, struct raw_stack *stack, struct raw_context *context)
{
	struct unwinder unwinder = {.layout = target_process_get_config(process).layout,
				    .pc = pc,
				    .fp = fp,
				    .min_frame_address = sp,
				    .copy_end = sp + STACK_COPY_BYTES,
				    .memory_fd = process->space.memory_fd};

	unwind_stack(&unwinder, stack, state);
	if (!context)
		return;
	g_autofree struct context_reader *reader = g_new0(struct context_reader, 1);

	reader->unwinder = unwinder;
	context_read(reader, context, state, true, 0);
}

void target_process_symbolize_context(struct target_process *process, struct symbol_cache *cache,
				      const struct raw_context *raw, uint64_t now_ns,
				      struct step_context *context)
{
	step_context_clear(context);
	if (!process->runtime_state || !process->runtime->symbolize_async_caller)
		return;
	GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct symbolized_frame));
	struct stack_builder builder = {
		.process = process, .cache = cache, .now_ns = now_ns, .frames = frames};

	for (uint32_t i = 0; i < raw->frame_count; i++)
		process->runtime->symbolize_async_caller(&builder, &raw->frames[i]);
	for (guint i = 0; i < frames->len; i++)
		stack_builder_get_frame(&builder, i)->is_async = true;
	*context = (struct step_context){frames,
					 request_labels_intern(process->symbolizer, raw->request)};
}

void step_context_clear(struct step_context *context)
{
	g_clear_pointer(&context->async_callers, g_array_unref);
	context->labels = NULL;
}

struct symbolized_stack target_process_symbolize(struct target_process *process,
						 struct symbol_cache *cache,
						 const struct raw_stack *raw,
						 const GArray *async_callers, uint64_t now_ns)
{
	const struct runtime_ops *runtime =
		process->runtime_state ? process->runtime : &native_runtime_ops;
	g_autoptr(GArray) frames = stack_builder_new_frames();
	struct stack_builder builder = {.process = process,
					.cache = cache,
					.raw = raw,
					.now_ns = now_ns,
					.frames = frames,
					.async_callers = async_callers};

	runtime->symbolize(&builder);
	return stack_builder_finish(&builder);
}

void symbol_cache_clear(struct symbol_cache *cache)
{
	if (cache->data)
		cache->free(cache->data);
	*cache = (struct symbol_cache){0};
}
