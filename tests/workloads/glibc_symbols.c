/* The symbols of glibc that musl lacks, and that Node.js 18 or Debian's CPython or libuv
 * import. With these, they run on musl's dynamic linker, threads, locks and allocator. */
#include <fcntl.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

#undef fcntl64

#define FORWARD(type, name, parameters, expression) \
	type name parameters                        \
	{                                           \
		return expression;                  \
	}

/* The workloads do not call these. */
#define UNUSED(name) FORWARD(void, name, (void), abort())

char __libc_single_threaded;
void *__libc_stack_end;
int __cpu_model[4];

FORWARD(int, __cpu_indicator_init, (void), 0)
FORWARD(int, __register_atfork, (void), 0)
FORWARD(int, __cxa_thread_atexit_impl, (void), 0)
FORWARD(const char *, gnu_get_libc_version, (void), "2.28")
FORWARD(unsigned long, __getauxval, (unsigned long type), getauxval(type))
FORWARD(long, __sysconf, (int name), sysconf(name))
FORWARD(long, __fdelt_chk, (long fd), fd / NFDBITS)
FORWARD(int, fcntl64, (int fd, int command, long argument), fcntl(fd, command, argument))
FORWARD(int, __open64_2, (const char *path, int flags), open(path, flags))
FORWARD(char *, __realpath_chk, (const char *path, char *result), realpath(path, result))
FORWARD(void *, __memcpy_chk, (void *to, const void *from, size_t size), memcpy(to, from, size))
FORWARD(void *, __memmove_chk, (void *to, const void *from, size_t size), memmove(to, from, size))
FORWARD(void *, __memset_chk, (void *to, int byte, size_t size), memset(to, byte, size))
FORWARD(char *, __strcpy_chk, (char *to, const char *from), strcpy(to, from))
FORWARD(int, __vsnprintf_chk,
	(char *to, size_t size, int flag, size_t capacity, const char *format, va_list arguments),
	vsnprintf(to, size, format, arguments))

int __snprintf_chk(char *to, size_t size, int flag, size_t capacity, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(to, size, format, arguments);

	va_end(arguments);
	return length;
}

int __sprintf_chk(char *to, int flag, size_t capacity, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = vsprintf(to, format, arguments);

	va_end(arguments);
	return length;
}

/* sem_timedwait() takes a deadline on CLOCK_REALTIME. */
int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline)
{
	struct timespec now, real;

	clock_gettime(clock, &now);
	clock_gettime(CLOCK_REALTIME, &real);
	long long deadline_ns = (real.tv_sec + deadline->tv_sec - now.tv_sec) * 1000000000LL +
				real.tv_nsec + deadline->tv_nsec - now.tv_nsec;

	return sem_timedwait(
		semaphore, &(struct timespec){deadline_ns / 1000000000, deadline_ns % 1000000000});
}

UNUSED(__explicit_bzero_chk)
UNUSED(__fprintf_chk)
UNUSED(__printf_chk)
UNUSED(__sched_cpualloc)
UNUSED(__sched_cpufree)
UNUSED(__strftime_l)
UNUSED(__strncat_chk)
UNUSED(__syslog_chk)
UNUSED(__vfprintf_chk)
UNUSED(_dl_find_object)
UNUSED(arc4random)
UNUSED(arc4random_buf)
UNUSED(backtrace)
UNUSED(backtrace_symbols)
UNUSED(close_range)
UNUSED(getcontext)
UNUSED(makecontext)
UNUSED(preadv64v2)
UNUSED(pwritev64v2)
UNUSED(setcontext)
