/* Loads two HTTP servers on loopback in short alternating bursts, so that a change in the machine's
 * speed affects both alike.
 *
 * Usage: paired_load CONNECTIONS THINK_US PORT_A PID_A PORT_B PID_B
 * Each line of standard input is a duration in ms. The reply is a JSON line with, for each cycle,
 * [requests, CPU ns] of A and of B. There is no load between commands. */
#include "util/clock.h"

#include <arpa/inet.h>
#include <err.h>
#include <glib.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#define REQUEST "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
#define BURST_NS (10 * NS_PER_MS)

enum { MAX_CONNECTIONS = 64, MAX_RESPONSE_BYTES = 16384 };

struct connection {
	int fd;
	size_t length;
	char response[MAX_RESPONSE_BYTES];
};

struct server {
	int epoll_fd, connection_count;
	clockid_t cpu_clock;
	uint64_t think_ns, cpu_ns;
	struct connection connections[MAX_CONNECTIONS];
};

static int parse_integer(const char *text)
{
	return (int)g_ascii_strtoll(text, NULL, 10);
}

static struct server *connect_server(int port, pid_t pid, int connection_count, int think_us)
{
	struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
	struct server *server = g_new0(struct server, 1);

	server->epoll_fd = epoll_create1(0);
	server->connection_count = connection_count;
	server->think_ns = think_us * NS_PER_US;
	if (clock_getcpuclockid(pid, &server->cpu_clock))
		errx(1, "no process has pid %d", pid);
	for (int i = 0; i < connection_count; i++) {
		struct epoll_event event = {EPOLLIN, {&server->connections[i]}};
		int fd = server->connections[i].fd = socket(AF_INET, SOCK_STREAM, 0);

		if (connect(fd, (void *)&address, sizeof(address)) ||
		    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) ||
		    epoll_ctl(server->epoll_fd, EPOLL_CTL_ADD, fd, &event))
			err(1, "cannot connect to port %d", port);
	}
	return server;
}

static void send_request(struct connection *connection)
{
	connection->length = 0;
	if (write(connection->fd, REQUEST, strlen(REQUEST)) < 0)
		err(1, "cannot send a request");
}

/* Returns true once the response is complete. */
static bool read_response(struct connection *connection)
{
	char *response = connection->response;
	ssize_t size = read(connection->fd, response + connection->length,
			    MAX_RESPONSE_BYTES - 1 - connection->length);

	if (size <= 0)
		errx(1, "a connection was closed, or a response exceeds %d bytes",
		     MAX_RESPONSE_BYTES);
	connection->length += size;
	response[connection->length] = '\0';
	const char *headers_end = strstr(response, "\r\n\r\n");
	const char *header = strcasestr(response, "content-length:");

	if (headers_end && !header)
		errx(1, "a response has no Content-Length");
	return headers_end &&
	       strlen(headers_end + 4) >= (size_t)parse_integer(strchr(header, ':') + 1);
}

/* Polls without sleeping, so that the server never pays to wake this process. */
static long run_burst(struct server *server)
{
	uint64_t end_ns = get_monotonic_ns() + BURST_NS;
	int open_count = server->connection_count;
	struct epoll_event events[MAX_CONNECTIONS];
	long request_count = 0;

	for (int i = 0; i < open_count; i++)
		send_request(&server->connections[i]);
	while (open_count) {
		for (int i = epoll_wait(server->epoll_fd, events, MAX_CONNECTIONS, 0); i-- > 0;) {
			if (!read_response(events[i].data.ptr))
				continue;
			uint64_t next_ns = get_monotonic_ns() + server->think_ns;

			request_count++;
			while (get_monotonic_ns() < next_ns)
				continue;
			if (next_ns < end_ns)
				send_request(events[i].data.ptr);
			else
				open_count--;
		}
	}
	return request_count;
}

/* Returns the CPU time since the previous call. It is exact only while the server sleeps. */
static uint64_t read_cpu_increase_ns(struct server *server)
{
	uint64_t previous_ns = server->cpu_ns;
	struct timespec time;

	if (clock_gettime(server->cpu_clock, &time))
		err(1, "cannot read a server's CPU clock");
	server->cpu_ns = time.tv_sec * NS_PER_S + time.tv_nsec;
	return server->cpu_ns - previous_ns;
}

static void run_cycles(struct server *a, struct server *b, uint64_t end_ns)
{
	g_autoptr(GString) cycles = g_string_new(NULL);

	read_cpu_increase_ns(a);
	read_cpu_increase_ns(b);
	for (long a_count = run_burst(a); get_monotonic_ns() < end_ns;) {
		long b_count = run_burst(b);

		g_string_append_printf(cycles, "%s[[%ld,%lu],", cycles->len ? "," : "", a_count,
				       read_cpu_increase_ns(a));
		a_count = run_burst(a);
		g_string_append_printf(cycles, "[%ld,%lu]]", b_count, read_cpu_increase_ns(b));
	}
	printf("{\"cycles\":[%s]}\n", cycles->str);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	int values[6] = {0};

	for (int i = 0; argc == 7 && i < 6; i++)
		values[i] = parse_integer(argv[i + 1]);
	if (values[0] < 1 || values[0] > MAX_CONNECTIONS)
		errx(2, "usage: paired_load CONNECTIONS THINK_US PORT_A PID_A PORT_B PID_B");
	g_autofree struct server *a = connect_server(values[2], values[3], values[0], values[1]);
	g_autofree struct server *b = connect_server(values[4], values[5], values[0], values[1]);

	for (char line[32]; fgets(line, sizeof(line), stdin);)
		run_cycles(a, b, get_monotonic_ns() + parse_integer(line) * NS_PER_MS);
	return 0;
}
