#include "capture/process_table.h"

#include "capture/tracked_thread.h"
#include "symbols/source_map_cache.h"
#include "util/procfs.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <errno.h>

void process_table_init(struct process_table *table, struct stack_table *stacks,
			const struct event_sink *sink, const char *app_globs)
{
	*table = (struct process_table){
		.symbolizer = {.stacks = stacks,
			       .sink = sink,
			       .loads_package_source_maps = app_globs,
			       .modules = module_cache_new(),
			       .source_maps = source_map_cache_new()},
		.processes = g_hash_table_new(NULL, NULL),
		.threads = g_hash_table_new(NULL, NULL),
	};
}

void process_table_clear(struct process_table *table)
{
	g_autoptr(GList) processes = g_hash_table_get_values(table->processes);

	for (const GList *item = processes; item; item = item->next) {
		struct tracked_process *process = item->data;

		uprobe_manager_move_attachments(&process->uprobes, table->loader.attachments);
		process_table_remove(table, process);
	}
	assert(!g_hash_table_size(table->threads));
	bpf_loader_close(&table->loader);
	g_hash_table_unref(table->threads);
	g_hash_table_unref(table->processes);
	g_hash_table_unref(table->symbolizer.modules);
	g_hash_table_unref(table->symbolizer.source_maps);
	g_clear_pointer(&table->symbolizer.requests, g_hash_table_unref);
}

static gboolean is_module_unused(void *key, void *module, void *used_modules)
{
	return !g_hash_table_contains(used_modules, module);
}

void process_table_close_unused_modules(struct process_table *table)
{
	g_autoptr(GList) processes = g_hash_table_get_values(table->processes);
	g_autoptr(GHashTable) used_modules = g_hash_table_new(NULL, NULL);

	for (const GList *item = processes; item; item = item->next) {
		const struct tracked_process *process = item->data;

		if (process->target)
			target_process_list_modules(process->target, used_modules);
	}
	g_hash_table_foreach_remove(table->symbolizer.modules, is_module_unused, used_modules);
}

void process_table_report_error(struct process_table *table, const char *operation)
{
	if (table->has_reported_error)
		return;
	table->has_reported_error = true;
	symbolizer_emit_note(&table->symbolizer, 0,
			     "Some threads may be missing or incomplete: cannot %s: %s.", operation,
			     g_strerror(errno));
}

void process_table_delete_map_entry(struct process_table *table, int map_fd, uint32_t key)
{
	if (bpf_map_delete_elem(map_fd, &key) && errno != ENOENT)
		process_table_report_error(table, "delete from a BPF map");
}

struct tracked_process *process_table_find(const struct process_table *table, uint32_t pid)
{
	return g_hash_table_lookup(table->processes, GUINT_TO_POINTER(pid));
}

static bool ignores_native_children(const struct tracked_process *process)
{
	if (process->requires_runtime)
		return true;
	return process->target &&
	       target_process_has_flag(process->target, RUNTIME_IGNORES_NATIVE_CHILDREN);
}

struct tracked_process *process_table_find_or_add(struct process_table *table, uint32_t pid,
						  uint32_t parent_pid)
{
	const struct tracked_process *parent = process_table_find(table, parent_pid);
	struct tracked_process *process = process_table_find(table, pid);

	if (process)
		return process;
	process = g_new0(struct tracked_process, 1);
	process->pid = pid;
	process->parent_pid = parent_pid;
	process->requires_runtime = parent && ignores_native_children(parent);
	process->threads = g_ptr_array_new();
	g_hash_table_insert(table->processes, GUINT_TO_POINTER(pid), process);
	return process;
}

static void remove_all_threads(struct process_table *table, struct tracked_process *process)
{
	while (process->threads->len)
		tracked_thread_remove(table, process->threads->pdata[0]);
}

void process_table_remove(struct process_table *table, struct tracked_process *process)
{
	remove_all_threads(table, process);
	process_table_close_target(process);
	process_table_delete_map_entry(table, table->loader.maps.process_configs, process->pid);
	g_hash_table_remove(table->processes, GUINT_TO_POINTER(process->pid));
	g_ptr_array_unref(process->threads);
	g_free(process);
}

bool process_table_read_state(const struct process_table *table, uint32_t pid,
			      struct process_state *state)
{
	*state = (struct process_state){0};
	return !bpf_map_lookup_elem(table->loader.maps.processes, &pid, state);
}

static struct futex_range convert_range(struct address_range range)
{
	return (struct futex_range){range.start, subtract_saturating(range.end, range.start)};
}

void process_table_publish_config(struct process_table *table, struct tracked_process *process)
{
	struct process_config config = {.image_id = process->image_id};

	if (process->target) {
		struct runtime_config runtime = target_process_get_config(process->target);

		config.layout = runtime.layout;
		config.known_waits[KNOWN_WAIT_RUNTIME_LOCK] =
			convert_range(runtime.global_lock_futexes);
		config.known_waits[KNOWN_WAIT_POOL_IDLE] = convert_range(runtime.pool_idle_futexes);
	}
	if (process->is_ignored)
		config.flags |= PROCESS_IGNORED;
	if (process->lacks_epoll)
		config.flags |= PROCESS_NON_EPOLL_WAITS;
	if (process->shares_loop)
		config.flags |= PROCESS_SHARES_LOOP;
	if (process->uprobes.state == POOL_PROBED)
		config.flags |= PROCESS_POOL_PROBED;
	/* NOLINTNEXTLINE: a difference in the union's unused bytes only causes one more update. */
	if (memcmp(&config, &process->published_config, sizeof(config)) == 0)
		return;
	if (bpf_map_update_elem(table->loader.maps.process_configs, &process->pid, &config,
				BPF_ANY))
		process_table_report_error(table, "write a process's configuration");
	else
		process->published_config = config;
}

struct target_process *process_table_open_target(struct process_table *table,
						 struct tracked_process *process, GError **error)
{
	struct process_state state;

	if (process->target)
		return process->target;
	/* Read image_id first, so that an exec during the open invalidates the configuration. */
	if (process_table_read_state(table, process->pid, &state))
		process->image_id = state.image_id;
	process->target = target_process_open(&table->symbolizer, process->pid, error);
	process_table_publish_config(table, process);
	return process->target;
}

void process_table_close_target(struct tracked_process *process)
{
	uprobe_manager_clear(&process->uprobes);
	submit_stack_cache_clear(&process->submit_stacks);
	g_clear_pointer(&process->target, target_process_free);
	process->is_ignored = process->lacks_epoll = process->shares_loop = false;
}

static void finish_identification(struct tracked_process *process, bool may_have_loop)
{
	const struct target_process *target = process->target;

	process->exec_ns = 0;
	process->is_ignored =
		!target || !may_have_loop || (process->requires_runtime && !target->runtime_module);
	process->lacks_epoll = !process->is_ignored &&
			       !target_process_has_flag(target, RUNTIME_HAS_PRIVATE_EPOLL_LOOPS) &&
			       !procfs_has_epoll_fd(process->pid);
}

void process_table_identify(struct process_table *table, struct tracked_process *process,
			    bool is_final)
{
	if (process->target)
		target_process_refresh(process->target);
	const struct target_process *target = process_table_open_target(table, process, NULL);
	const char *no_loop_reason = target ? target_process_get_no_loop_reason(target) : NULL;

	if (no_loop_reason)
		table->no_loop_reason = no_loop_reason;
	if (no_loop_reason && !process->requires_runtime)
		symbolizer_emit_note(&table->symbolizer, process->pid, "%s is not measured: %s.",
				     target->executable->path, no_loop_reason);
	if (is_final || no_loop_reason || (target && target_process_is_fully_loaded(target)))
		finish_identification(process, !no_loop_reason);
	process_table_publish_config(table, process);
	if (process->is_ignored)
		remove_all_threads(table, process);
	else if (!process->exec_ns)
		uprobe_manager_start(table, process);
}
