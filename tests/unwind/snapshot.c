#include "snapshot.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, POLL_INTERVAL_US = 5000, MAX_POLL_COUNT = 6000 };

/* The wrappers have no context argument. */
static struct snapshot *active;

ssize_t __real_pread(int fd, void *buffer, size_t size, off_t offset);
char *__real_procfs_read_file(uint32_t pid, const char *name);
char *__real_procfs_read_link(uint32_t pid, const char *name);
int __real_target_file_open_proc_link(uint32_t pid, const char *link);

static const uint8_t *get_page(uint64_t address)
{
	uint8_t *page = g_hash_table_lookup(active->pages, (void *)address);

	if (page || active->is_replaying)
		return page;
	page = g_malloc(PAGE_BYTES);
	if (__real_pread(active->memory_fd, page, PAGE_BYTES, (off_t)address) != PAGE_BYTES) {
		g_free(page);
		return NULL;
	}
	g_hash_table_insert(active->pages, (void *)address, page);
	return page;
}

ssize_t __wrap_pread(int fd, void *buffer, size_t size, off_t offset)
{
	size_t copied_bytes = 0;

	if (!active || fd != active->memory_fd)
		return __real_pread(fd, buffer, size, offset);
	while (copied_bytes < size) {
		uint64_t address = (uint64_t)offset + copied_bytes;
		size_t page_offset = address % PAGE_BYTES;
		size_t length = MIN(size - copied_bytes, PAGE_BYTES - page_offset);
		const uint8_t *page = get_page(address - page_offset);

		if (!page)
			break;
		memcpy((uint8_t *)buffer + copied_bytes, page + page_offset, length);
		copied_bytes += length;
	}
	if (copied_bytes || !size)
		return (ssize_t)copied_bytes;
	errno = EIO;
	return -1;
}

static char *get_proc_entry(const char *name, char *(*read_entry)(uint32_t, const char *))
{
	if (!active->is_replaying)
		g_hash_table_insert(active->proc_entries, g_strdup(name),
				    read_entry(active->pid, name));
	return g_strdup(g_hash_table_lookup(active->proc_entries, name));
}

char *__wrap_procfs_read_file(uint32_t pid, const char *name)
{
	return get_proc_entry(name, __real_procfs_read_file);
}

char *__wrap_procfs_read_link(uint32_t pid, const char *name)
{
	return get_proc_entry(name, __real_procfs_read_link);
}

int __wrap_target_file_open_proc_link(uint32_t pid, const char *link)
{
	int fd = active->is_replaying ? -1 : __real_target_file_open_proc_link(pid, link);
	void *recorded_fd;

	if (fd >= 0)
		g_hash_table_insert(active->mapped_files, g_strdup(link), GINT_TO_POINTER(fd));
	if (!g_hash_table_lookup_extended(active->mapped_files, link, NULL, &recorded_fd))
		return -1;
	return dup(GPOINTER_TO_INT(recorded_fd));
}

static bool wait_for_stdin_read(uint32_t pid)
{
	g_autofree char *expected = g_strdup_printf("%d 0x0 ", SYS_read);

	for (int i = 0; i < MAX_POLL_COUNT; i++) {
		g_autofree char *syscall_line = __real_procfs_read_file(pid, "syscall");

		if (syscall_line && g_str_has_prefix(syscall_line, expected))
			return true;
		g_usleep(POLL_INTERVAL_US);
	}
	return false;
}

static bool read_register_set(pid_t pid, uintptr_t type, void *buffer, size_t size)
{
	return !ptrace(PTRACE_GETREGSET, pid, (void *)type, &(struct iovec){buffer, size});
}

static bool read_registers(struct snapshot *snapshot)
{
	pid_t pid = (pid_t)snapshot->pid;
	struct user_regs_struct registers;

	if (ptrace(PTRACE_SEIZE, pid, NULL, NULL) || ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) ||
	    waitpid(pid, NULL, 0) != pid ||
	    !read_register_set(pid, NT_PRSTATUS, &registers, sizeof(registers)))
		return false;
#ifdef __aarch64__
	snapshot->pc = registers.pc;
	snapshot->sp = registers.sp;
	snapshot->fp = registers.regs[29];
	return read_register_set(pid, NT_ARM_TLS, &snapshot->tls, sizeof(snapshot->tls));
#else
	snapshot->pc = registers.rip;
	snapshot->sp = registers.rsp;
	snapshot->fp = registers.rbp;
	snapshot->tls = registers.fs_base;
	return true;
#endif
}

static void close_fd(void *fd)
{
	close(GPOINTER_TO_INT(fd));
}

struct snapshot *snapshot_start(const char *const *command)
{
	GPid pid;
	int stdin_fd;

	g_assert(!active);
	if (!g_spawn_async_with_pipes(NULL, (char **)command, NULL,
				      G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
				      &pid, &stdin_fd, NULL, NULL, NULL))
		return NULL;
	active = g_new(struct snapshot, 1);
	*active = (struct snapshot){
		.pid = (uint32_t)pid,
		.proc_entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.mapped_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_fd),
		.pages = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.memory_fd = -1,
	};
	if (!wait_for_stdin_read(active->pid) || !read_registers(active))
		snapshot_free(active);
	close(stdin_fd);
	return active;
}

void snapshot_begin_replay(struct snapshot *snapshot)
{
	/* WNOWAIT leaves a zombie, so that the pid is not reused during the replay. */
	kill((pid_t)snapshot->pid, SIGKILL);
	waitid(P_PID, snapshot->pid, &(siginfo_t){0}, WEXITED | WNOWAIT);
	snapshot->is_replaying = true;
}

void snapshot_free(struct snapshot *snapshot)
{
	kill((pid_t)snapshot->pid, SIGKILL);
	waitpid((pid_t)snapshot->pid, NULL, 0);
	g_hash_table_unref(snapshot->proc_entries);
	g_hash_table_unref(snapshot->mapped_files);
	g_hash_table_unref(snapshot->pages);
	g_free(snapshot);
	active = NULL;
}
