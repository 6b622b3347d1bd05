#include "symbols/target_file.h"

#include "util/credentials.h"
#include "util/error.h"
#include "util/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Closes `path_fd`, an O_PATH descriptor, and returns a readable one. Opening a device or a FIFO
 * has side effects, so the file type is checked first. */
static int reopen_if_regular(int path_fd)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", path_fd);
	struct stat status;
	int fd = -1, saved_errno = EMEDIUMTYPE;

	if (path_fd < 0)
		return -1;
	if (!fstat(path_fd, &status) && S_ISREG(status.st_mode)) {
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		saved_errno = errno;
	}
	close(path_fd);
	errno = saved_errno;
	return fd;
}

int target_file_open_proc_link(uint32_t pid, const char *link)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, link);

	return reopen_if_regular(open(path, O_PATH | O_CLOEXEC));
}

/* Returns -1 and sets errno on failure. */
static int open_in_root(uint32_t pid, int root_fd, const char *path)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC,
			       .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
	struct credentials target, saved;

	if (root_fd < 0 || !credentials_read_from_process(pid, &target)) {
		errno = ESRCH;
		return -1;
	}
	if (!credentials_begin_file_access(&target, &saved)) {
		errno = EACCES;
		return -1;
	}
	int fd = reopen_if_regular((int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how)));

	credentials_end_file_access(&saved);
	return fd;
}

int target_file_open(uint32_t pid, const char *path, GError **error)
{
	g_autofree char *root_path = g_strdup_printf("/proc/%u/root", pid);
	int root_fd = open(root_path, O_PATH | O_CLOEXEC);
	int fd = open_in_root(pid, root_fd, path);
	int saved_errno = errno;

	if (root_fd >= 0)
		close(root_fd);
	if (fd < 0)
		(void)fail(error, "%s",
			   saved_errno == EMEDIUMTYPE ? "not a regular file"
						      : g_strerror(saved_errno));
	return fd;
}

/* The kernel's links include the path of a chroot, which is not part of the target's view. */
static const char *remove_root_prefix(const char *path, const char *root)
{
	size_t length = strlen(root);

	if (g_str_equal(root, "/"))
		return path;
	return !strncmp(path, root, length) && (!path[length] || path[length] == '/')
		       ? path + length
		       : NULL;
}

char *target_file_get_path(uint32_t pid, int fd)
{
	g_autofree char *root = procfs_read_link(pid, "root");
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autofree char *real_path = g_file_read_link(link, NULL);

	return root && real_path ? g_strdup(remove_root_prefix(real_path, root)) : NULL;
}

char *target_file_resolve(uint32_t pid, const char *path)
{
	g_autofree char *root = procfs_read_link(pid, "root"), *cwd = procfs_read_link(pid, "cwd");
	const char *directory = "/";

	if (!root)
		return NULL;
	if (!g_path_is_absolute(path))
		directory = cwd ? remove_root_prefix(cwd, root) : NULL;
	if (!directory)
		return NULL;
	g_autofree char *absolute_path = g_build_filename("/", directory, path, NULL);
	int fd = target_file_open(pid, absolute_path, NULL);

	if (fd < 0)
		return NULL;
	char *real_path = target_file_get_path(pid, fd);

	close(fd);
	return real_path;
}

static double convert_to_seconds(struct timespec time)
{
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Returns the Unix time in seconds, rounded down to a clock tick, or 0 on failure. */
static double read_process_start_time(uint32_t pid)
{
	enum { START_TIME_FIELD = 20 }; /* of /proc/PID/stat, counted from the end of the name */
	g_autofree char *text = procfs_read_file(pid, "stat");
	const char *name_end = text ? strrchr(text, ')') : NULL;
	g_auto(GStrv) fields = g_strsplit(name_end ?: "", " ", 0);
	struct timespec uptime;

	if (g_strv_length(fields) <= START_TIME_FIELD || clock_gettime(CLOCK_BOOTTIME, &uptime))
		return 0;
	return (double)g_get_real_time() / G_USEC_PER_SEC - convert_to_seconds(uptime) +
	       g_ascii_strtod(fields[START_TIME_FIELD], NULL) / (double)sysconf(_SC_CLK_TCK);
}

GBytes *target_file_read_if_newer_than_process(uint32_t pid, const char *path, size_t limit_bytes)
{
	int fd = target_file_open(pid, path, NULL);
	struct stat status;

	if (fd < 0)
		return NULL;
	/* Unlike the modification time, st_ctim cannot be preserved by a copy. */
	if (fstat(fd, &status) ||
	    convert_to_seconds(status.st_ctim) < read_process_start_time(pid)) {
		close(fd);
		return NULL;
	}
	/* Do not mmap: the target could raise SIGBUS in looplat by truncating the file. */
	size_t size = MIN((size_t)status.st_size, limit_bytes);
	char *data = g_malloc(size);
	ssize_t byte_count = read(fd, data, size);

	close(fd);
	return g_bytes_new_take(data, (size_t)MAX(byte_count, 0));
}
