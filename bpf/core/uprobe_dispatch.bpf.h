/* Every uprobe runs this program, so that one uprobe_multi link serves many functions. */
#pragma once

#include "bpf/abi/arch.h"
#include "bpf/abi/uprobe.h"
#include "bpf/core/callback_timer.bpf.h"
#include "bpf/pool/libuv.bpf.h"

SEC("uprobe")
int on_probe(struct pt_regs *ctx)
{
	__u64 cookie = bpf_get_attach_cookie(ctx);
	__u32 argument = cookie >> PROBE_ARGUMENT_SHIFT;
	__u64 return_address = BY_ARCH(read_user_word(PT_REGS_SP(ctx)), LINK_REGISTER(ctx));

	switch ((__u8)cookie) {
	case PROBE_WORK_SUBMIT: /* uv__work_submit(loop, work, kind, ...) */
		return libuv_handle_submit(PT_REGS_PARM2(ctx), (__u32)PT_REGS_PARM3(ctx),
					   return_address);
	case PROBE_QUEUE_WORK: /* uv_queue_work(loop, request, ...) inlines uv__work_submit(). */
		return libuv_handle_submit(PT_REGS_PARM2(ctx) + UV_WORK_WORK, UV_WORK_CPU,
					   return_address);
	case PROBE_TASK_START:
		return libuv_handle_task_start(PT_REGS_PARM1(ctx), argument, PT_REGS_IP(ctx));
	case PROBE_TASK_END:
		return libuv_handle_task_end(PT_REGS_PARM1(ctx));
	case PROBE_PHASE:
		return settings.times_callbacks ? handle_phase_entry(argument) : 0;
	case PROBE_CALLBACK:
		if (!settings.times_callbacks)
			return 0;
		return handle_callback_entry(argument, PT_REGS_IP(ctx), return_address);
	default:
		return 0;
	}
}
