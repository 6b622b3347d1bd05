/* For LD_PRELOAD: getaddrinfo() sleeps for 150 ms and fails, without any network access. */
#include <netdb.h>
#include <unistd.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
		struct addrinfo **found)
{
	usleep(150000);
	return EAI_NONAME;
}
