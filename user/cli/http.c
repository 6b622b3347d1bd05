#include "cli/http.h"

#include "cli/unprivileged_thread.h"
#include "util/error.h"

#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { SOFT_CONNECTION_LIMIT = 64, HARD_CONNECTION_LIMIT = 256, MAX_USER_AGENT_BYTES = 128 };
enum { CONNECTION_TIMEOUT_S = 30, GRACE_PERIOD_MS = 1000, EVICTION_INTERVAL_MS = 100 };

struct accepted_connection {
	int fd;
	int64_t accepted_ms;
};

struct http_server {
	const struct http_page *pages;
	void *context;
	struct MHD_Daemon *daemon;
	GQueue connections; /* struct accepted_connection, oldest first, until it is evicted */
	GThread *thread;
	int stop_fd;
};

static char *format_client(struct MHD_Connection *connection)
{
	const char *user_agent = MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
							     MHD_HTTP_HEADER_USER_AGENT);
	const struct sockaddr *peer =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
			->client_addr;
	const void *address = &((const struct sockaddr_in *)peer)->sin_addr;
	char host[INET6_ADDRSTRLEN];

	if (peer->sa_family == AF_INET6)
		address = &((const struct sockaddr_in6 *)peer)->sin6_addr;
	return g_strdup_printf("%s %.*s", inet_ntop(peer->sa_family, address, host, sizeof(host)),
			       MAX_USER_AGENT_BYTES, user_agent ?: "");
}

static enum MHD_Result queue_response(struct MHD_Connection *connection, unsigned status_code,
				      const char *type, const void *body, size_t size)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);

	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	enum MHD_Result result = MHD_queue_response(connection, status_code, response);

	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result handle_request(void *context, struct MHD_Connection *connection,
				      const char *path, const char *method, const char *version,
				      const char *upload, size_t *upload_size, void **state)
{
	static const char usage[] = "looplat serves /metrics and /pprof\n";
	struct http_server *server = context;
	const struct http_page *page = server->pages;
	g_autofree char *client = format_client(connection);

	while (page->path && !g_str_equal(page->path, path))
		page++;
	g_autoptr(GBytes) body = page->path ? page->render(server->context, client) : NULL;

	if (body)
		return queue_response(connection, MHD_HTTP_OK, page->type,
				      g_bytes_get_data(body, NULL), g_bytes_get_size(body));
	return queue_response(connection,
			      page->path ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_NOT_FOUND,
			      "text/plain", usage, strlen(usage));
}

static int64_t get_monotonic_ms(void)
{
	return g_get_monotonic_time() / G_TIME_SPAN_MILLISECOND;
}

static void track_connection(void *context, struct MHD_Connection *connection, void **state,
			     enum MHD_ConnectionNotificationCode change)
{
	GQueue *connections = &((struct http_server *)context)->connections;

	if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
		g_queue_remove(connections, *state);
		g_free(*state);
		return;
	}
	struct accepted_connection accepted = {
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
		get_monotonic_ms()};

	*state = g_memdup2(&accepted, sizeof(accepted));
	g_queue_push_tail(connections, *state);
}

/* Keeps idle or slow clients from excluding a scraper. GRACE_PERIOD_MS protects a scraper that
 * connected just before a burst. libmicrohttpd closes a connection on the resulting EPOLLHUP. */
static void evict_oldest_connections(GQueue *connections)
{
	while (connections->length > SOFT_CONNECTION_LIMIT) {
		const struct accepted_connection *oldest = g_queue_peek_head(connections);

		if (get_monotonic_ms() < oldest->accepted_ms + GRACE_PERIOD_MS)
			return;
		shutdown(oldest->fd, SHUT_RDWR);
		g_queue_pop_head(connections);
	}
}

/* Returns the timeout for poll(). */
static int get_timeout_ms(const struct http_server *server)
{
	MHD_UNSIGNED_LONG_LONG timeout_ms;

	if (MHD_get_timeout(server->daemon, &timeout_ms) != MHD_YES)
		return -1;
	if (server->connections.length > SOFT_CONNECTION_LIMIT)
		return (int)MIN(timeout_ms, EVICTION_INTERVAL_MS);
	return (int)timeout_ms;
}

static void serve_requests(void *context)
{
	struct http_server *server = context;
	int epoll_fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
	struct pollfd sources[] = {{server->stop_fd, POLLIN, 0}, {epoll_fd, POLLIN, 0}};

	while (!sources[0].revents) {
		/* At HARD_CONNECTION_LIMIT, only the run after a close listens again. */
		MHD_run(server->daemon);
		MHD_run(server->daemon);
		evict_oldest_connections(&server->connections);
		poll(sources, G_N_ELEMENTS(sources), get_timeout_ms(server));
	}
}

static struct addrinfo *resolve_address(const char *address, GError **error)
{
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
	g_autofree char *host = colon > address ? g_strndup(address, (size_t)(colon - address))
						: g_strdup("127.0.0.1");
	struct addrinfo *addresses = NULL;

	if (!g_ascii_string_to_unsigned(port, 10, 1, G_MAXUINT16, NULL, NULL) ||
	    getaddrinfo(g_strstrip(g_strdelimit(host, "[]", ' ')), port,
			&(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses))
		(void)fail(error,
			   "--listen: '%s' is not an address and a port, as in 127.0.0.1:9477",
			   address);
	return addresses;
}

static bool start_daemon(struct http_server *server, const char *address, GError **error)
{
	struct addrinfo *addresses = resolve_address(address, error);

	if (!addresses)
		return false;
	server->daemon = MHD_start_daemon(
		MHD_USE_EPOLL | (addresses->ai_family == AF_INET6 ? MHD_USE_IPv6 : 0), 0, NULL,
		NULL, handle_request, server, MHD_OPTION_SOCK_ADDR, addresses->ai_addr,
		MHD_OPTION_CONNECTION_LIMIT, HARD_CONNECTION_LIMIT, MHD_OPTION_CONNECTION_TIMEOUT,
		CONNECTION_TIMEOUT_S, MHD_OPTION_NOTIFY_CONNECTION, track_connection, server,
		MHD_OPTION_END);
	if (server->daemon)
		server->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (server->stop_fd < 0)
		(void)fail(error, "cannot listen on %s: %s", address, g_strerror(errno));
	freeaddrinfo(addresses);
	return server->stop_fd >= 0;
}

struct http_server *http_start(const char *address, const struct http_page *pages, void *context,
			       GError **error)
{
	struct http_server *server = g_new(struct http_server, 1);

	*server = (struct http_server){pages, context, .stop_fd = -1};
	if (start_daemon(server, address, error))
		server->thread = unprivileged_thread_start("http", serve_requests, server, error);
	if (!server->thread)
		g_clear_pointer(&server, http_stop);
	return server;
}

void http_stop(struct http_server *server)
{
	if (server->thread) {
		eventfd_write(server->stop_fd, 1);
		g_thread_join(server->thread);
	}
	if (server->stop_fd >= 0)
		close(server->stop_fd);
	g_clear_pointer(&server->daemon, MHD_stop_daemon);
	g_queue_clear(&server->connections);
	g_free(server);
}
