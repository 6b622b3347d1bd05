/* Attaches the baseline programs to a process until killed. Usage: floor PID */
#include "capture/attachment.h"
#include "capture/wait_hook.h"
#include "floor.skel.h"

#include <stdio.h>

int main(int argc, char **argv)
{
	struct floor_bpf *floor = argc == 2 ? floor_bpf__open_and_load() : NULL;
	g_autoptr(GArray) events = hook_open_tracepoints();
	GPtrArray *attachments = g_ptr_array_new();

	if (!floor || !events)
		return 1;
	floor->bss->target_pid = (__u32)g_ascii_strtoull(argv[1], NULL, 10);
	for (guint i = 0; i < events->len; i++) {
		struct hook_event *event = &g_array_index(events, struct hook_event, i);
		const struct bpf_program *program = event->is_exit ? floor->progs.tracepoint_leave
								   : floor->progs.tracepoint_enter;

		if (!attachment_add_event(attachments, program, g_steal_fd(&event->fd)))
			return 1;
	}
	if (!attachment_add_program(attachments, floor->progs.on_switch))
		return 1;
	fputs("watching\n", stderr);
	return pause();
}
