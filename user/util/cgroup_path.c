#include "util/cgroup_path.h"

#include "util/procfs.h"
#include "util/string_util.h"

#include <fcntl.h>
#include <glib.h>
#include <sched.h>
#include <unistd.h>

void cgroup_path_enter_init_namespace(void)
{
	int fd = open("/proc/1/ns/cgroup", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	setns(fd, CLONE_NEWCGROUP);
	close(fd);
}

static const char *skip_parent_components(const char *path)
{
	while (g_str_has_prefix(path, "/../"))
		path += strlen("/..");
	return g_str_equal(path, "/..") ? "/" : path;
}

/* The cgroup v2 path is the last line. If that is the root, as on a hybrid hierarchy, the path of
 * the v1 cpu controller is used. */
char *cgroup_path_read(uint32_t pid)
{
	g_autofree char *text = procfs_read_file(pid, "cgroup");
	const char *path = "/";

	if (!text)
		return NULL;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *candidate = skip_parent_components(strchr(line, '/') ?: "/");

		if (candidate[1] && (g_str_has_prefix(line, "0::") || strstr(line, ":cpu:") ||
				     strstr(line, ":cpu,")))
			path = candidate;
	}
	return sanitize_text(path);
}
