#include "runtime/unsupported.h"

#include "symbols/remote_memory.h"

#include <elf.h>
#include <sys/stat.h>

/* A JavaScript engine makes an executable larger than the first. Its constants precede its code. */
enum { MIN_ENGINE_BYTES = 32 << 20, MAX_SEARCH_BYTES = 64 << 20 };
enum { CHUNK_BYTES = 1 << 20, MAX_MARKER_BYTES = 64 };

/* These are stripped, and can be compiled into a program of any name. Each marker is the name of a
 * built-in module. */
static const struct unsupported_runtime runtimes[] = {
	{"deno", "Deno is not supported: its V8 lacks the symbols that describe the heap",
	 "ext:core/01_core.js"},
	{"bun", "Bun is not supported: its engine is JavaScriptCore, not V8", "bun:wrap"},
};

const struct unsupported_runtime *unsupported_find_runtime(const struct module *executable)
{
	int fd = elf_file_get_fd(executable->elf);
	struct stat status;

	if (fstat(fd, &status) || status.st_size < MIN_ENGINE_BYTES)
		return NULL;
	g_autofree char *chunk = g_malloc(CHUNK_BYTES);

	for (off_t offset = 0; offset < MIN(status.st_size, MAX_SEARCH_BYTES);
	     offset += CHUNK_BYTES - MAX_MARKER_BYTES) {
		size_t size = remote_memory_read_partial(fd, (uint64_t)offset, chunk, CHUNK_BYTES);

		for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
			if (memmem(chunk, size, runtimes[i].marker, strlen(runtimes[i].marker)))
				return &runtimes[i];
	}
	return NULL;
}

const char *unsupported_get_no_loop_reason(const struct module *executable)
{
	uint8_t identification[EI_NIDENT];

	if (remote_memory_read(elf_file_get_fd(executable->elf), 0, identification, EI_NIDENT) &&
	    identification[EI_CLASS] == ELFCLASS32)
		return "it is a 32-bit program, and looplat reads only 64-bit system calls and "
		       "stacks";
	if (elf_file_is_go(executable->elf))
		return "it is a Go program, whose threads take turns at the poller, and whose "
		       "scheduler "
		       "preempts long work";
	return NULL;
}
