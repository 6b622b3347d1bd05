/* The fallback for a process without a supported managed runtime. */
#include "runtime/stack_builder.h"

static uint32_t classify_thread(const struct target_process *process,
				const struct thread_info *thread)
{
	/* Use the name, because a tokio worker can park before a second worker has been observed
	 * in the same epoll wait. */
	return g_str_has_prefix(thread->name, "tokio-r") ? THREAD_SHARES_LOOP : 0;
}

static void symbolize(struct stack_builder *builder)
{
	stack_builder_add_unwound(builder, NULL);
}

const struct runtime_ops native_runtime_ops = {
	.classify_thread = classify_thread,
	.symbolize = symbolize,
};
