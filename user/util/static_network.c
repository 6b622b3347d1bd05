/* Replaces the networking functions that the static binary cannot link. */
#include <arpa/inet.h>
#include <glib.h>
#include <netdb.h>

struct address_entry {
	struct addrinfo info;
	union {
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
	};
};

/* glibc's would dlopen() the host's NSS modules. This accepts only numeric addresses and
 * "localhost", and `service` must be a port number. */
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
		struct addrinfo **result)
{
	g_autofree struct address_entry *entry = g_new0(struct address_entry, 1);
	in_port_t port = htons((uint16_t)g_ascii_strtoull(service, NULL, 10));
	struct in_addr ipv4;
	struct in6_addr ipv6;

	if (inet_pton(AF_INET, g_str_equal(host, "localhost") ? "127.0.0.1" : host, &ipv4) > 0)
		entry->ipv4 = (struct sockaddr_in){AF_INET, port, ipv4};
	else if (inet_pton(AF_INET6, host, &ipv6) > 0)
		entry->ipv6 = (struct sockaddr_in6){AF_INET6, port, .sin6_addr = ipv6};
	else
		return EAI_NONAME;
	entry->info = (struct addrinfo){.ai_family = entry->ipv4.sin_family,
					.ai_addrlen = entry->ipv4.sin_family == AF_INET
							      ? sizeof(entry->ipv4)
							      : sizeof(entry->ipv6),
					.ai_addr = (struct sockaddr *)&entry->ipv4};
	*result = &g_steal_pointer(&entry)->info;
	return 0;
}

void freeaddrinfo(struct addrinfo *addresses)
{
	g_free(addresses);
}

/* libmicrohttpd calls these two even without TLS. */
int gnutls_global_init(void)
{
	return 0;
}

void gnutls_global_deinit(void)
{
}
