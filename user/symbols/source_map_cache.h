/* Loads source maps. All scripts that link to one map, in any process, share one instance. */
#pragma once

#include "symbols/source_map.h"

/* Exactly one of `map` and `error` is set, so that a malformed map is also parsed only once. */
struct shared_source_map {
	struct source_map *map;
	GError *error;
	GHashTable *cache;
	char *key;
};

/* The maps in use, by a key that identifies their contents. The table holds no references. */
GHashTable *source_map_cache_new(void);

/* `url` is relative to `directory` in the root of process `pid`. A data: URL is overwritten.
 * Returns NULL if the map cannot be opened. */
struct shared_source_map *source_map_cache_acquire(GHashTable *cache, uint32_t pid, char *url,
						   const char *directory, GError **error);
void source_map_cache_release(struct shared_source_map *shared);
