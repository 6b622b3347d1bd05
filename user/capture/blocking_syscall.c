#include "capture/blocking_syscall.h"

#include "bpf/abi/syscalls.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

static const char *const syscall_names[] = {
#define X(number, name, operand) [number] = #name,
	BLOCKING_SYSCALLS(X)
#undef X
};

static const enum wait_reason reasons[] = {[SLEEP_INTERRUPTIBLE] = WAIT_INTERRUPTIBLE,
					   [SLEEP_IO_WAIT] = WAIT_DISK,
					   [SLEEP_UNINTERRUPTIBLE] = WAIT_UNINTERRUPTIBLE,
					   [SLEEP_FD_TABLE_RESIZE] = WAIT_FD_TABLE};

static const enum wait_target targets[] = {[WAIT_OBJECT_UNKNOWN] = TARGET_NONE,
					   [WAIT_OBJECT_PATH_ARGUMENT] = TARGET_FILE,
					   [WAIT_OBJECT_FILE] = TARGET_FILE,
					   [WAIT_OBJECT_PIPE] = TARGET_PIPE,
					   [WAIT_OBJECT_SOCKET] = TARGET_SOCKET};

static char *format_syscall_name(int number)
{
	if (number == SYSCALL_NONE)
		return NULL;
	if ((size_t)number < G_N_ELEMENTS(syscall_names) && syscall_names[number])
		return g_strdup(syscall_names[number]);
	return g_strdup_printf("syscall_%d", number);
}

static char *format_path(const struct blocking_syscall *call)
{
	const char *ellipsis = call->is_truncated ? "…" : "";

	if (call->object == WAIT_OBJECT_PATH_ARGUMENT)
		return g_strdup_printf("%.*s%s", MAX_WAIT_PATH_BYTES, call->path, ellipsis);
	if (call->object == WAIT_OBJECT_UNKNOWN || !call->path_size)
		return NULL;
	const char *end = call->path + MIN(call->path_size, sizeof(call->path));
	GString *path = g_string_new(NULL);

	for (const char *component = call->path; component < end;) {
		size_t length = strnlen(component, (size_t)(end - component));

		g_string_prepend_c(g_string_prepend_len(path, component, (gssize)length), '/');
		component += length + 1;
	}
	return g_string_free(g_string_prepend(path, ellipsis), FALSE);
}

const struct blocking_call *blocking_syscall_intern(struct stack_table *stacks,
						    const struct blocking_syscall *call)
{
	g_autofree char *syscall = format_syscall_name(call->number);
	g_autofree char *path = format_path(call);
	/* The descriptor of a connection changes with each request, and identifies nothing. */
	bool keeps_fd = call->object == WAIT_OBJECT_FILE || call->fd <= STDERR_FILENO;

	return stack_table_intern_call(
		stacks, &(struct blocking_call){syscall, path, keeps_fd ? call->fd : -1,
						reasons[call->sleep_kind], targets[call->object]});
}
