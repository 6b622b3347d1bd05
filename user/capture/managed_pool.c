#include "capture/managed_pool.h"

#include "util/clock.h"

/* A candidate is examined when it is this old, and again each time its age has doubled. */
#define SEARCH_DELAY_NS (20 * NS_PER_MS)
#define MAX_CANDIDATE_AGE_NS (4 * NS_PER_S)

enum pool_membership managed_pool_identify_thread(struct process_table *table,
						  struct tracked_thread *thread, uint64_t now_ns)
{
	tracked_thread_find_runtime_state(table, thread, now_ns);
	struct runtime_thread_state state = thread->runtime_state;
	struct runtime_pool pool = {0};
	enum pool_membership membership =
		target_process_find_pool(thread->process->target, &state, &pool);

	if (membership == MEMBERSHIP_FOUND) {
		thread->pool = pool;
		thread->runtime_state = state;
		tracked_thread_publish_runtime_state(table, thread);
	}
	return membership;
}

void managed_pool_add_candidate(struct process_table *table, struct tracked_thread *thread,
				uint64_t now_ns)
{
	uint64_t age_ns = subtract_saturating(now_ns, thread->start_ns);

	thread->was_pool_candidate = true;
	thread->next_pool_search_ns = now_ns + MAX(age_ns, SEARCH_DELAY_NS);
	table->next_pool_search_ns = MIN(table->next_pool_search_ns, thread->next_pool_search_ns);
}

/* The exit of a thread that is not measured has no record. */
static bool is_alive(const struct tracked_thread *thread)
{
	g_autofree char *path =
		g_strdup_printf("/proc/%u/task/%u", thread->process->pid, thread->tid);

	return g_file_test(path, G_FILE_TEST_EXISTS);
}

static bool search_candidate(struct process_table *table, struct tracked_thread *thread,
			     uint64_t now_ns)
{
	thread->next_pool_search_ns = 0;
	if (thread->role != ROLE_UNKNOWN || !thread->process->target || !is_alive(thread))
		return false;
	enum pool_membership membership = managed_pool_identify_thread(table, thread, now_ns);

	if (membership == MEMBERSHIP_UNKNOWN && now_ns < thread->start_ns + MAX_CANDIDATE_AGE_NS)
		managed_pool_add_candidate(table, thread, now_ns);
	return membership == MEMBERSHIP_FOUND;
}

bool managed_pool_search_candidates(struct process_table *table, uint64_t now_ns)
{
	struct tracked_thread *thread;
	GHashTableIter iterator;
	bool has_worker = false;

	if (now_ns < table->next_pool_search_ns)
		return false;
	table->next_pool_search_ns = UINT64_MAX;
	g_hash_table_iter_init(&iterator, table->threads);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&thread)) {
		if (thread->next_pool_search_ns && thread->next_pool_search_ns <= now_ns)
			has_worker |= search_candidate(table, thread, now_ns);
		if (thread->next_pool_search_ns)
			table->next_pool_search_ns =
				MIN(table->next_pool_search_ns, thread->next_pool_search_ns);
	}
	/* One search serves all the threads of a burst. */
	table->next_pool_search_ns = MAX(table->next_pool_search_ns, now_ns + SEARCH_DELAY_NS);
	return has_worker;
}

/* A queue is freed just before its last thread exits, which deserves no note. */
static void emit_queue(struct process_table *table, struct tracked_thread *thread, uint64_t now_ns)
{
	struct tracked_process *process = thread->process;
	struct event event = tracked_thread_make_event(thread, EVENT_POOL_QUEUE, now_ns);

	if (target_process_read_pool_queue(process->target, &thread->pool)) {
		thread->has_read_queue = true;
		event.queue = thread->pool.queue;
		process_table_emit(table, &event);
	} else if (!process->has_unreadable_queue && !thread->has_read_queue && is_alive(thread)) {
		process->has_unreadable_queue = true;
		symbolizer_emit_note(&table->symbolizer, process->pid,
				     "The queue of the %s pool cannot be read, so it is unknown "
				     "whether tasks wait for a thread.",
				     thread->pool.name);
	}
}

static void emit_process_queues(void *pid, void *value, void *context)
{
	const struct tracked_process *process = value;

	if (!process->target || !target_process_has_managed_pools(process->target))
		return;
	g_autoptr(GHashTable) pool_ids = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < process->threads->len; i++) {
		struct tracked_thread *thread = process->threads->pdata[i];

		if (thread->id && thread->pool.id &&
		    g_hash_table_add(pool_ids, GSIZE_TO_POINTER(thread->pool.id)))
			emit_queue(context, thread, get_monotonic_ns());
	}
}

void managed_pool_emit_queues(struct process_table *table)
{
	g_hash_table_foreach(table->processes, emit_process_queues, table);
}
