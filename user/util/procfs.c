#include "util/procfs.h"

#include <glib.h>

enum { MAX_SCANNED_FDS = 4096 };

char *procfs_read_file(uint32_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, name);
	char *text;

	return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

char *procfs_read_link(uint32_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, name);

	return g_file_read_link(path, NULL);
}

char **procfs_read_command_line(uint32_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/cmdline", pid);
	g_autofree char *text = NULL;
	g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
	gsize size = 0;

	g_file_get_contents(path, &text, &size, NULL);
	for (gsize offset = 0; offset < size; offset += strlen(text + offset) + 1)
		g_strv_builder_add(arguments, text + offset);
	return g_strv_builder_end(arguments);
}

size_t procfs_parse_status_field(const char *status, const char *field, unsigned base,
				 uint64_t *values, size_t capacity)
{
	/* The kernel escapes newlines in the process's name, so it cannot forge a line. */
	g_autofree char *label = g_strconcat("\n", field, ":", NULL);
	char *cursor = status ? strstr(status, label) : NULL;
	size_t count = 0;

	if (!cursor)
		return 0;
	for (cursor += strlen(label); count < capacity; count++) {
		cursor += strspn(cursor, " \t");
		if (!g_ascii_isxdigit(*cursor) || (unsigned)g_ascii_xdigit_value(*cursor) >= base)
			break;
		values[count] = g_ascii_strtoull(cursor, &cursor, base);
	}
	return count;
}

bool procfs_read_status_field(uint32_t pid, const char *field, unsigned base, uint64_t *value)
{
	g_autofree char *status = procfs_read_file(pid, "status");

	return procfs_parse_status_field(status, field, base, value, 1) == 1;
}

bool procfs_has_epoll_fd(uint32_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/fd", pid);
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);

	for (int i = 0; directory && i < MAX_SCANNED_FDS; i++) {
		const char *name = g_dir_read_name(directory);

		if (!name)
			break;
		g_autofree char *link = g_strconcat("fd/", name, NULL);
		g_autofree char *target = procfs_read_link(pid, link);

		if (!g_strcmp0(target, "anon_inode:[eventpoll]"))
			return true;
	}
	return false;
}
