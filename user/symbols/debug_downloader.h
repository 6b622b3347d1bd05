/* Downloads debug files from debuginfod, within time limits. It runs debuginfod-find, because
 * libdebuginfod would link an HTTP client into a root process. */
#pragma once

#include <stdint.h>

struct debug_downloader {
	/* A download gets a few more seconds once `cancel_fd` is readable or `deadline_ns` passes.
	 */
	int cancel_fd;
	uint64_t deadline_ns;
	char *abandoned_build_id; /* of the first download that timed out, or NULL */
};

/* Returns the path of the file in debuginfod's cache, or NULL. */
char *debug_downloader_fetch(struct debug_downloader *downloader, const char *build_id);
