#include "symbols/perf_map.h"

#include "util/units.h"
#include "symbols/remote_memory.h"
#include "symbols/target_file.h"
#include "util/procfs.h"
#include "util/binary_search.h"

enum { MAX_MAP_BYTES = 64 << 20, MAX_PID_NAMESPACE_DEPTH = 33, CHUNK_BYTES = 64 << 10 };
#define MIN_READ_INTERVAL_NS (250 * NS_PER_MS)

struct entry {
	uint64_t size;
	char name[];
};

/* Parses "start size name", with hexadecimal numbers. It replaces the entries that start in its
 * range. */
static void add_line(struct perf_map *map, char *line)
{
	uint64_t start = g_ascii_strtoull(line, &line, 16),
		 size = g_ascii_strtoull(line, &line, 16);
	struct entry *entry = g_malloc(sizeof(*entry) + strlen(g_strstrip(line)) + 1);

	entry->size = size;
	memcpy(entry->name, line, strlen(line) + 1);
	for (GTreeNode *old; (old = g_tree_lower_bound(map->by_start, (void *)start)) &&
			     (uint64_t)g_tree_node_key(old) - start < size;)
		g_tree_remove(map->by_start, g_tree_node_key(old));
	g_tree_insert(map->by_start, (void *)start, entry);
}

/* The file name contains the pid in the target's own PID namespace: the last NSpid value. */
static int open_map(uint32_t pid)
{
	g_autofree char *status = procfs_read_file(pid, "status");
	uint64_t pids[MAX_PID_NAMESPACE_DEPTH];
	size_t count = procfs_parse_status_field(status, "NSpid", 10, pids, G_N_ELEMENTS(pids));

	if (!count)
		return -1;
	g_autofree char *path = g_strdup_printf("/tmp/perf-%u.map", (uint32_t)pids[count - 1]);

	return target_file_open(pid, path, NULL);
}

static void read_new_lines(struct perf_map *map, uint32_t pid)
{
	g_autofree char *chunk = g_malloc(CHUNK_BYTES);
	int fd = open_map(pid);

	for (size_t parsed_bytes = 1; fd >= 0 && parsed_bytes && map->read_bytes < MAX_MAP_BYTES;
	     map->read_bytes += parsed_bytes) {
		size_t size = remote_memory_read_partial(fd, map->read_bytes, chunk, CHUNK_BYTES);

		parsed_bytes = 0;
		for (char *end; (end = memchr(chunk + parsed_bytes, '\n', size - parsed_bytes));
		     parsed_bytes = (size_t)(end + 1 - chunk)) {
			*end = '\0';
			add_line(map, chunk + parsed_bytes);
		}
	}
	if (fd >= 0)
		close(fd);
}

const char *perf_map_find_name(struct perf_map *map, uint32_t pid, uint64_t pc, uint64_t now_ns)
{
	if (!map->by_start)
		map->by_start = address_tree_new(g_free);
	if (now_ns >= map->last_read_ns + MIN_READ_INTERVAL_NS) {
		map->last_read_ns = now_ns;
		read_new_lines(map, pid);
	}
	GTreeNode *node = address_tree_find_floor(map->by_start, pc);

	if (!node)
		return NULL;
	const struct entry *entry = g_tree_node_value(node);

	if (!*entry->name || pc - (uint64_t)g_tree_node_key(node) >= entry->size)
		return NULL;
	return entry->name;
}

void perf_map_clear(struct perf_map *map)
{
	g_clear_pointer(&map->by_start, g_tree_unref);
}
