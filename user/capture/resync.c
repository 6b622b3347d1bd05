#include "capture/resync.h"

#include "capture/lifecycle.h"
#include "capture/task_snapshot.h"
#include "util/clock.h"

#include <bpf/bpf.h>

static GArray *list_map_keys(int map_fd)
{
	GArray *keys = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (uint32_t key; !bpf_map_get_next_key(map_fd, keys->len ? &key : NULL, &key);)
		g_array_append_val(keys, key);
	return keys;
}

static void remove_exited_threads(struct process_table *table)
{
	g_autoptr(GArray) global_tids = list_map_keys(table->loader.maps.threads);
	struct measured_thread state;

	for (guint i = 0; i < global_tids->len; i++) {
		struct thread_record record = {.header.global_tid =
						       g_array_index(global_tids, uint32_t, i)};

		if (!tracked_thread_read_state(table, record.header.global_tid, &state) ||
		    !state.identity.exit_ns)
			continue;
		record.header.at_ns = state.identity.exit_ns;
		lifecycle_handle_thread_exit(table, &record);
	}
}

static void remove_exited_processes(struct process_table *table)
{
	g_autoptr(GList) pids = g_hash_table_get_keys(table->processes);
	struct process_state state;

	for (const GList *item = pids; item; item = item->next) {
		struct thread_record record = {.header = {.pid = GPOINTER_TO_UINT(item->data),
							  .at_ns = get_monotonic_ns()}};

		if (!process_table_read_state(table, record.header.pid, &state))
			lifecycle_handle_process_exit(table, &record);
	}
}

static void add_missing_processes(struct process_table *table)
{
	g_autoptr(GArray) pids = list_map_keys(table->loader.maps.processes);

	for (guint i = 0; i < pids->len; i++) {
		uint32_t pid = g_array_index(pids, uint32_t, i);

		if (!process_table_find(table, pid))
			process_table_identify(table, process_table_find_or_add(table, pid, 0),
					       true);
	}
}

void resync_process_table(struct process_table *table)
{
	remove_exited_threads(table);
	remove_exited_processes(table);
	add_missing_processes(table);
	task_snapshot_discover_threads(table);
}
