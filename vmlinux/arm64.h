/* The arm64 part of vmlinux.h, with the accessors that bpf_tracing.h lacks. */
#pragma once

struct user_pt_regs {
	__u64 regs[31];
	__u64 sp, pc;
};

struct pt_regs {
	__u64 regs[31];
	__u64 orig_x0;
	__s32 syscallno;
};

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};

#define LINK_REGISTER(registers) ((registers)->regs[30])
#define TASK_THREAD_POINTER(task) ((task)->thread.uw.tp_value)
#define SYSCALL_NUMBER(registers) ((long)(registers)->syscallno)
/* PT_REGS_PARM1_SYSCALL() calls a helper on arm64. This is a direct load. */
#define SYSCALL_PARM1(registers) ((registers)->orig_x0)
#define CALLEE_SAVED_REGISTERS(r)                                                                 \
	{                                                                                         \
		(r)->regs[19], (r)->regs[20], (r)->regs[21], (r)->regs[22], (r)->regs[23],        \
			(r)->regs[24], (r)->regs[25], (r)->regs[26], (r)->regs[27], (r)->regs[28] \
	}
