/* Locates a process's libuv, statically linked or shared, and its thread pool. */
#pragma once

#include "runtime/runtime.h"
#include "symbols/address_space.h"

#define LIBUV_SYMBOL_PREFIX "uv_"

struct libuv {
	const struct elf_file *elf; /* NULL if there is none */
	uint64_t bias;
	const struct module *module;
};

/* `runtime_module` is the file that contains the managed runtime, or NULL. */
struct libuv libuv_find(const struct address_space *space, const struct module *runtime_module);
/* Returns a range that contains the futexes on which pool threads wait for a task. */
struct address_range libuv_get_idle_futexes(const struct libuv *libuv);
bool libuv_is_pool_thread(const struct libuv *libuv, int memory_fd, uint64_t tls);

struct file_operation {
	const char *name;
	bool has_descriptor, closes;
};

struct file_operation libuv_get_file_operation(int fs_type);
