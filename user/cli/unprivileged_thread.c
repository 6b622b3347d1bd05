#include "cli/unprivileged_thread.h"

#include "capture/capabilities.h"

#include <signal.h>

struct thread_start {
	void (*run)(void *context);
	void *context;
};

static void *run_unprivileged(void *data)
{
	g_autofree struct thread_start *start = data;

	/* If this fails, so does the same call in capture_start(), which reports it. */
	capabilities_restrict(0, NULL);
	start->run(start->context);
	return NULL;
}

GThread *unprivileged_thread_start(const char *name, void (*run)(void *context), void *context,
				   GError **error)
{
	struct thread_start *start =
		g_memdup2(&(struct thread_start){run, context}, sizeof(*start));
	sigset_t all_signals, previous_mask;

	sigfillset(&all_signals);
	pthread_sigmask(SIG_BLOCK, &all_signals, &previous_mask);
	GThread *thread = g_thread_try_new(name, run_unprivileged, start, error);

	pthread_sigmask(SIG_SETMASK, &previous_mask, NULL);
	if (!thread)
		g_free(start);
	return thread;
}
