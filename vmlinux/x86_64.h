/* The x86-64 part of vmlinux.h, with the accessors that bpf_tracing.h lacks. */
#pragma once

struct pt_regs {
	unsigned long ax, bx, bp, dx, si, di, r10, r12, r13, r14, r15, orig_ax, ip, sp;
};

struct thread_struct {
	unsigned long fsbase;
};

#define LINK_REGISTER(registers) 0
#define TASK_THREAD_POINTER(task) ((task)->thread.fsbase)
#define SYSCALL_NUMBER(registers) ((long)(registers)->orig_ax)
#define SYSCALL_PARM1(registers) ((registers)->di)
#define CALLEE_SAVED_REGISTERS(r)                                        \
	{                                                                \
		(r)->bx, (r)->bp, (r)->r12, (r)->r13, (r)->r14, (r)->r15 \
	}
