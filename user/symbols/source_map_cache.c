#include "symbols/source_map_cache.h"

#include "symbols/source_url.h"
#include "symbols/target_file.h"
#include "util/error.h"

#include <sys/stat.h>
#include <unistd.h>

enum { MAX_MAP_BYTES = 256 << 20 };

GHashTable *source_map_cache_new(void)
{
	return g_hash_table_new(g_str_hash, g_str_equal);
}

static struct shared_source_map *find_or_parse(GHashTable *cache, const char *identity,
					       struct json_reader *reader, const char *directory)
{
	g_autofree char *key = g_strconcat(identity, " ", directory, NULL);
	struct shared_source_map *shared = g_hash_table_lookup(cache, key);

	if (shared)
		return g_rc_box_acquire(shared);
	shared = g_rc_box_new0(struct shared_source_map);
	shared->map = source_map_parse(reader, directory, &shared->error);
	shared->cache = g_hash_table_ref(cache);
	shared->key = g_steal_pointer(&key);
	g_hash_table_insert(cache, shared->key, shared);
	return shared;
}

static struct shared_source_map *acquire_inline_map(GHashTable *cache, char *url,
						    const char *directory)
{
	size_t size;
	const char *json = source_url_decode_data(url, &size);
	g_autofree char *digest =
		g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)json, size);

	return find_or_parse(cache, digest, &(struct json_reader){json, json + size}, directory);
}

static struct shared_source_map *acquire_file_map(GHashTable *cache, int fd, const char *path,
						  GError **error)
{
	struct stat status;

	if (fstat(fd, &status) || status.st_size > MAX_MAP_BYTES) {
		(void)fail(error, "larger than %d MB", MAX_MAP_BYTES >> 20);
		return NULL;
	}
	g_autofree char *directory = g_path_get_dirname(path);
	g_autofree char *identity =
		g_strdup_printf("%lu %lu %ld %ld.%ld", status.st_dev, status.st_ino, status.st_size,
				status.st_ctim.tv_sec, status.st_ctim.tv_nsec);

	return find_or_parse(
		cache, identity,
		&(struct json_reader){.fd = fd, .unread_bytes = (size_t)status.st_size}, directory);
}

struct shared_source_map *source_map_cache_acquire(GHashTable *cache, uint32_t pid, char *url,
						   const char *directory, GError **error)
{
	if (source_url_is_data(url))
		return acquire_inline_map(cache, url, directory);
	g_autofree char *path = source_url_to_local_path(url, directory);

	if (!path) {
		(void)fail(error, "it is not a file inside the target's root");
		return NULL;
	}
	/* Open the file even if its map is in use, to check this process's access to it. */
	int fd = target_file_open(pid, path, error);

	if (fd < 0)
		return NULL;
	struct shared_source_map *shared = acquire_file_map(cache, fd, path, error);

	close(fd);
	return shared;
}

static void clear_shared_map(void *data)
{
	struct shared_source_map *shared = data;

	g_hash_table_remove(shared->cache, shared->key);
	g_hash_table_unref(shared->cache);
	g_clear_pointer(&shared->map, source_map_free);
	g_clear_error(&shared->error);
	g_free(shared->key);
}

void source_map_cache_release(struct shared_source_map *shared)
{
	g_rc_box_release_full(shared, clear_shared_map);
}
