/* Symbolizes generated code from /tmp/perf-PID.map, which many JIT compilers can write. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Initialize it to zero. */
struct perf_map {
	GTree *by_start;
	size_t read_bytes;
	uint64_t last_read_ns;
};

/* Returns NULL if no entry contains `pc`. */
const char *perf_map_find_name(struct perf_map *map, uint32_t pid, uint64_t pc, uint64_t now_ns);
void perf_map_clear(struct perf_map *map);
