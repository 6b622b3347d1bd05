#include "runtime/libuv.h"

#include "symbols/remote_memory.h"
#include "runtime/pthread_layout.h"

enum { MAX_WORKER_DISTANCE_BYTES = 4096 };

/* In the order of uv_fs_type. */
static const struct file_operation file_operations[] = {
	{.name = "fs"},
	{.name = "fs.open"},
	{.name = "fs.close", .has_descriptor = true, .closes = true},
	{.name = "fs.read", .has_descriptor = true},
	{.name = "fs.write", .has_descriptor = true},
	{.name = "fs.sendfile", .has_descriptor = true},
	{.name = "fs.stat"},
	{.name = "fs.lstat"},
	{.name = "fs.fstat", .has_descriptor = true},
	{.name = "fs.ftruncate", .has_descriptor = true},
	{.name = "fs.utimes"},
	{.name = "fs.futimes", .has_descriptor = true},
	{.name = "fs.access"},
	{.name = "fs.chmod"},
	{.name = "fs.fchmod", .has_descriptor = true},
	{.name = "fs.fsync", .has_descriptor = true},
	{.name = "fs.fdatasync", .has_descriptor = true},
	{.name = "fs.unlink"},
	{.name = "fs.rmdir"},
	{.name = "fs.mkdir"},
	{.name = "fs.mkdtemp"},
	{.name = "fs.rename"},
	{.name = "fs.readdir"},
	{.name = "fs.link"},
	{.name = "fs.symlink"},
	{.name = "fs.readlink"},
	{.name = "fs.chown"},
	{.name = "fs.fchown", .has_descriptor = true},
	{.name = "fs.realpath"},
	{.name = "fs.copyFile"},
	{.name = "fs.lchown"},
	{.name = "fs.opendir"},
	{.name = "dir.read"},
	{.name = "dir.close"},
	{.name = "fs.statfs"},
	{.name = "fs.mkstemp"},
	{.name = "fs.lutimes"},
};

struct file_operation libuv_get_file_operation(int fs_type)
{
	return file_operations[(size_t)fs_type < G_N_ELEMENTS(file_operations) ? fs_type : 0];
}

struct libuv libuv_find(const struct address_space *space, const struct module *runtime_module)
{
	const struct mapping *found = NULL;

	for (guint i = 0; i < space->mappings->len; i++) {
		const struct mapping *mapping = address_space_get_mapping(space, i);

		if (!mapping->module || (mapping->module != runtime_module &&
					 !strstr(mapping->module->path, "/libuv.")))
			continue;
		const struct elf_file *elf = mapping_open_elf(space, mapping);
		const struct symbol *symbol =
			elf ? elf_file_find_symbol(elf, "uv_queue_work") : NULL;
		uint64_t offset = symbol ? elf_file_address_to_offset(elf, symbol->address) : 0;

		/* The mapping must contain the symbol: a second mapping of the file has another
		 * bias. */
		if (symbol && offset - mapping->offset < mapping->end - mapping->start)
			found = mapping;
	}
	if (!found)
		return (struct libuv){0};
	return (struct libuv){found->module->elf, mapping_get_load_bias(found), found->module};
}

/* The pool's mutex and condition variable are static variables, which may have no symbols. */
struct address_range libuv_get_idle_futexes(const struct libuv *libuv)
{
	if (!libuv->elf)
		return (struct address_range){0};
	struct symbol bss = elf_file_get_bss(libuv->elf);
	uint64_t start = libuv->bias + bss.address;

	return (struct address_range){start, start + bss.size};
}

/* Looks for the thread's start routine. The pool's is static, and has no symbol in a stripped
 * build, but it is close to uv_queue_work() from the same source file. */
bool libuv_is_pool_thread(const struct libuv *libuv, int memory_fd, uint64_t tls)
{
	if (!libuv->elf || !tls)
		return false;
	uint64_t queue_work_address =
		libuv->bias + elf_file_find_symbol(libuv->elf, "uv_queue_work")->address;
	uint64_t words[PTHREAD_WORDS + 1] = {[PTHREAD_WORDS] =
						     musl_read_start_routine(memory_fd, tls)};

	remote_memory_read_partial(memory_fd, tls + PTHREAD_OFFSET, words, PTHREAD_WORDS * 8ULL);
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		if (words[i] - (queue_work_address - MAX_WORKER_DISTANCE_BYTES) <
		    2ULL * MAX_WORKER_DISTANCE_BYTES)
			return true;
	return false;
}
