/* An epoll loop for i386. It uses no C library, so it builds without a 32-bit toolchain. */
enum { SYS_WRITE = 4, SYS_EPOLL_CREATE = 254, SYS_EPOLL_WAIT = 256 };

static int call_kernel(int number, long first, const void *second, long third, long fourth)
{
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(first), "c"(second), "d"(third), "S"(fourth)
			 : "memory");
	return number;
}

void run_loop(void)
{
	static const char message[] = "{\"ready\":true}\n";
	char event[16];
	int fd = call_kernel(SYS_EPOLL_CREATE, 1, 0, 0, 0);

	call_kernel(SYS_WRITE, 1, message, sizeof(message) - 1, 0);
	for (;;)
		call_kernel(SYS_EPOLL_WAIT, fd, event, 1, 10);
}
