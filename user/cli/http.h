/* Serves a few pages from a thread of its own, so that a busy capture delays no request. */
#pragma once

#include <glib.h>

struct http_page {
	const char *path, *type;
	/* Runs on the server's thread. `client` is the peer's address and its User-Agent. Returns a
	 * new reference, or NULL if the page is not ready. */
	GBytes *(*render)(void *context, const char *client);
};

/* `address` is PORT or :PORT on loopback, or HOST:PORT. `pages` is terminated by a NULL `path`. */
struct http_server *http_start(const char *address, const struct http_page *pages, void *context,
			       GError **error);
void http_stop(struct http_server *server);
