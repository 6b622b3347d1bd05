#include "symbols/debug_downloader.h"

#include "util/clock.h"

#include <glib.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

/* After one timeout, the others have only the time to find a file in the cache. */
enum { DOWNLOAD_TIMEOUT_MS = 20000, GRACE_PERIOD_MS = 3000, CACHE_TIMEOUT_MS = 500 };

/* Returns whether the client has closed `output_fd`. */
static bool wait_for_client(const struct debug_downloader *downloader, int output_fd)
{
	struct pollfd sources[] = {{output_fd, 0, 0}, {downloader->cancel_fd, POLLIN, 0}};
	uint64_t remaining_ms =
		subtract_saturating(downloader->deadline_ns, get_monotonic_ns()) / NS_PER_MS;

	if (downloader->abandoned_build_id)
		return poll(sources, 1, CACHE_TIMEOUT_MS) > 0;
	poll(sources, G_N_ELEMENTS(sources),
	     (int)MIN(remaining_ms, DOWNLOAD_TIMEOUT_MS - GRACE_PERIOD_MS));
	return poll(sources, 1, GRACE_PERIOD_MS) > 0;
}

char *debug_downloader_fetch(struct debug_downloader *downloader, const char *build_id)
{
	const char *command[] = {"debuginfod-find", "debuginfo", build_id, NULL};
	char path[PATH_MAX];
	ssize_t size = 0;
	int output_fd;
	GPid pid;

	if (!g_spawn_async_with_pipes(NULL, (char **)command, NULL,
				      G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL |
					      G_SPAWN_DO_NOT_REAP_CHILD,
				      NULL, NULL, &pid, NULL, &output_fd, NULL, NULL))
		return NULL;
	if (wait_for_client(downloader, output_fd))
		size = read(output_fd, path, sizeof(path));
	else if (!downloader->abandoned_build_id)
		downloader->abandoned_build_id = g_strdup(build_id);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	close(output_fd);
	return size > 0 ? g_strchomp(g_strndup(path, (size_t)size)) : NULL;
}
