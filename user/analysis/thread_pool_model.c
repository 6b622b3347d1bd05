#include "analysis/thread_pool_model.h"

#include "analysis/parameters.h"
#include "analysis/polled_queue.h"

enum { MAX_QUEUED_TASKS = 100000 };

/* libuv lets DNS lookups have only half of the threads, so they queue separately. */
enum work_queue { QUEUE_ANY, QUEUE_DNS, QUEUE_COUNT };

struct queued_task {
	struct pool_task_info task;
	uint64_t id;
	GList link;
};

struct pool_clocks {
	uint64_t now_ns, full_ns;
	uint64_t starved_ns[QUEUE_COUNT];
};

struct pool_worker {
	const struct thread_state *thread;
	struct pool_task_info task;
	struct pool_clocks task_start;
	bool is_busy, has_exited;
};

struct pool_model {
	struct task_output output; /* for finished tasks */
	struct frame_table *frames;
	struct pool_summary finished;
	struct submitter_history history;

	GHashTable *workers_by_thread;
	GPtrArray *workers;
	uint32_t live_count, size;
	uint32_t busy_counts[QUEUE_COUNT];
	uint64_t change_ns; /* when a worker last became busy or idle */

	GHashTable *queued_by_id;
	GQueue queues[QUEUE_COUNT];
	enum pool_probes probes;

	/* A managed pool has a name, starts its threads on demand, and has a polled queue. */
	const char *name;
	struct polled_queue polled_queue;

	struct pool_clocks clocks, restart;
	uint64_t long_tasks_ns;
};

struct pool_model *pool_model_new(struct pool_key key, struct stack_table *stacks,
				  struct frame_table *frames, struct turn_context *context,
				  struct run_aggregator *aggregator)
{
	struct pool_model *pool = g_new(struct pool_model, 1);

	*pool = (struct pool_model){
		.output = {context, stacks, &pool->history, aggregator, &pool->finished},
		.frames = frames,
		.history.by_kind = g_hash_table_new(NULL, NULL),
		.workers_by_thread = g_hash_table_new(NULL, NULL),
		.workers = g_ptr_array_new_with_free_func(g_free),
		.queued_by_id = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
	pool_summary_init(&pool->finished, key);
	return pool;
}

void pool_model_free(struct pool_model *pool)
{
	pool_summary_clear(&pool->finished);
	g_hash_table_unref(pool->queued_by_id);
	g_hash_table_unref(pool->history.by_kind);
	g_hash_table_unref(pool->workers_by_thread);
	g_ptr_array_unref(pool->workers);
	g_free(pool);
}

static void dequeue_task(struct pool_model *pool, struct queued_task *queued)
{
	g_queue_unlink(&pool->queues[queued->task.is_dns], &queued->link);
	g_hash_table_remove(pool->queued_by_id, GSIZE_TO_POINTER(queued->id));
}

static bool is_full(const struct pool_model *pool, enum work_queue queue)
{
	uint32_t size = pool->name ? pool->polled_queue.latest.max_threads : pool->live_count;
	uint32_t limit = queue == QUEUE_DNS ? (size + 1) / 2 : size;

	return limit && pool->busy_counts[queue] >= limit;
}

/* A task that idle threads have long passed over was cancelled. */
static bool is_cancelled(const struct pool_model *pool, const struct queued_task *queued,
			 uint64_t now_ns)
{
	return !is_full(pool, queued->task.is_dns) && !is_full(pool, QUEUE_ANY) &&
	       now_ns > MAX(pool->change_ns, queued->task.submit_ns) + parameters.stuck_ns;
}

/* A task that keeps running is working. One that sleeps, or predates the probes, may be stuck. */
static bool may_be_stuck(const struct pool_model *pool)
{
	for (guint i = 0; i < pool->workers->len; i++) {
		const struct pool_worker *worker = pool->workers->pdata[i];
		const struct sample *sample = sample_buffer_get_last(worker->thread->samples);

		if (worker->is_busy && !worker->task.is_span && !(sample && sample->event.call))
			return false;
	}
	return true;
}

/* Returns the time from which `queue` counts as starved, in the current state. Where the queue is
 * not observable, that is after the longest healthy stall; where it is empty, once all are stuck.
 */
static uint64_t find_starvation_start(const struct pool_model *pool, enum work_queue queue,
				      uint64_t now_ns)
{
	const GList *oldest = pool->queues[queue].head;
	uint64_t budget_ns = pool->output.context->costs->budget_ns;

	if (!is_full(pool, queue))
		return UINT64_MAX;
	if (oldest)
		return ((const struct queued_task *)oldest->data)->task.submit_ns + budget_ns;
	if (queue == QUEUE_DNS)
		return UINT64_MAX;
	if (pool->name)
		return pool->polled_queue.expected_wait_ns > budget_ns ? 0 : UINT64_MAX;
	if (pool->probes != POOL_PROBED)
		return pool->change_ns + parameters.max_healthy_budgets * budget_ns;
	uint64_t stuck_ns = pool->change_ns + parameters.stuck_ns;

	return now_ns > stuck_ns && may_be_stuck(pool) ? stuck_ns : UINT64_MAX;
}

static struct pool_clocks read_clocks(const struct pool_model *pool, uint64_t now_ns)
{
	struct pool_clocks clocks = pool->clocks;
	uint64_t elapsed_ns = clocks.now_ns ? subtract_saturating(now_ns, clocks.now_ns) : 0;
	bool is_all_starved = is_full(pool, QUEUE_ANY) && pool->queues[QUEUE_ANY].head;

	for (enum work_queue queue = 0; queue < QUEUE_COUNT; queue++)
		if (queue == QUEUE_ANY || !is_all_starved)
			clocks.starved_ns[queue] +=
				MIN(elapsed_ns,
				    subtract_saturating(
					    now_ns, find_starvation_start(pool, queue, now_ns)));
	if (is_full(pool, QUEUE_ANY) || (is_full(pool, QUEUE_DNS) && pool->queues[QUEUE_DNS].head))
		clocks.full_ns += elapsed_ns;
	clocks.now_ns = MAX(clocks.now_ns, now_ns);
	return clocks;
}

static void advance_clocks(struct pool_model *pool, uint64_t now_ns)
{
	pool->clocks = read_clocks(pool, now_ns);
	for (GQueue *queue = pool->queues; queue < pool->queues + QUEUE_COUNT; queue++)
		while (queue->head && is_cancelled(pool, queue->head->data, now_ns))
			dequeue_task(pool, queue->head->data);
}

static void set_busy(struct pool_model *pool, struct pool_worker *worker, bool is_busy)
{
	if (worker->is_busy == is_busy)
		return;
	worker->is_busy = is_busy;
	pool->busy_counts[QUEUE_ANY] += is_busy ? 1 : -1;
	if (worker->task.is_dns)
		pool->busy_counts[QUEUE_DNS] += is_busy ? 1 : -1;
	pool->change_ns = pool->clocks.now_ns;
}

static void start_task(struct pool_model *pool, struct pool_worker *worker,
		       const struct pool_task_info *task)
{
	set_busy(pool, worker, false);
	worker->task = *task;
	worker->task_start = pool->clocks;
	set_busy(pool, worker, true);
}

static struct pool_task_info describe_task(const struct pool_model *pool, const struct event *event)
{
	return pool_task_describe(pool->output.stacks, &event->task,
				  frame_table_lookup(pool->frames, event->task.submitter));
}

static void handle_submit(struct pool_model *pool, const struct event *event)
{
	void *key = GSIZE_TO_POINTER(event->task.id);
	struct queued_task *queued = g_hash_table_lookup(pool->queued_by_id, key);
	struct pool_task_info task = describe_task(pool, event);

	submitter_history_add(&pool->history, pool->output.stacks, &task);
	if (queued)
		dequeue_task(pool, queued);
	if (pool->probes != POOL_PROBED ||
	    g_hash_table_size(pool->queued_by_id) >= MAX_QUEUED_TASKS)
		return;
	task.submit_ns = event->at_ns;
	queued = g_new(struct queued_task, 1);
	*queued = (struct queued_task){task, event->task.id, .link.data = queued};
	g_queue_push_tail_link(&pool->queues[task.is_dns], &queued->link);
	g_hash_table_insert(pool->queued_by_id, key, queued);
}

static void handle_task_start(struct pool_model *pool, struct pool_worker *worker,
			      const struct event *event)
{
	struct queued_task *queued =
		g_hash_table_lookup(pool->queued_by_id, GSIZE_TO_POINTER(event->task.id));
	struct pool_task_info task = queued ? queued->task : describe_task(pool, event);

	if (queued)
		dequeue_task(pool, queued);
	task.start_ns = event->at_ns;
	start_task(pool, worker, &task);
}

static void ensure_task_started(struct pool_model *pool, struct pool_worker *worker,
				uint64_t start_ns)
{
	if (!worker->is_busy || worker->task.start_ns != start_ns)
		start_task(pool, worker,
			   &(struct pool_task_info){.start_ns = start_ns, .is_span = true});
}

static uint32_t get_size(const struct pool_model *pool)
{
	return pool->polled_queue.latest.max_threads ?: pool->size;
}

/* Returns the worker's share of the starvation since its task started. */
static uint64_t compute_excess_ns(const struct pool_model *pool, const struct pool_worker *worker,
				  const struct pool_clocks *now)
{
	uint64_t starved_ns = now->starved_ns[QUEUE_ANY] - worker->task_start.starved_ns[QUEUE_ANY];

	if (worker->task.is_dns)
		starved_ns += now->starved_ns[QUEUE_DNS] - worker->task_start.starved_ns[QUEUE_DNS];
	return starved_ns / get_size(pool);
}

static void handle_turn(struct pool_model *pool, struct pool_worker *worker,
			const struct event *event)
{
	ensure_task_started(pool, worker, event->turn.start_ns);
	if (event->turn.is_ongoing)
		return;
	pool->long_tasks_ns += pool_task_add(&pool->output, &worker->task, worker->thread, event,
					     compute_excess_ns(pool, worker, &pool->clocks));
	pool->polled_queue.ended_task_count++;
	pool->finished.unfinished_tasks += event->turn.is_last && !worker->task.is_span;
	set_busy(pool, worker, false);
}

static void handle_probes(struct pool_model *pool, enum pool_probes probes)
{
	pool->probes = probes;
	if (probes != POOL_UNPROBED && pool->finished.probes != POOL_SUSPENDED)
		pool->finished.probes = probes;
	for (GQueue *queue = pool->queues; queue < pool->queues + QUEUE_COUNT; queue++)
		while (queue->head)
			dequeue_task(pool, queue->head->data);
}

static struct pool_worker *get_worker(struct pool_model *pool, const struct thread_state *thread)
{
	struct pool_worker *worker = g_hash_table_lookup(pool->workers_by_thread, thread);

	if (!worker) {
		worker = g_new0(struct pool_worker, 1);
		worker->thread = thread;
		g_hash_table_insert(pool->workers_by_thread, (void *)thread, worker);
		g_ptr_array_add(pool->workers, worker);
		pool->name = thread->identity.pool_name;
		pool->live_count++;
		pool->size = MAX(pool->size, pool->live_count);
	}
	return worker;
}

void pool_model_handle_event(struct pool_model *pool, const struct thread_state *thread,
			     const struct event *event)
{
	advance_clocks(pool, event->at_ns);
	if (event->kind == EVENT_SUBMIT)
		handle_submit(pool, event);
	if (event->kind == EVENT_POOL_PROBES)
		handle_probes(pool, event->probes);
	if (!thread)
		return;
	struct pool_worker *worker = get_worker(pool, thread);

	if (event->kind == EVENT_POOL_QUEUE)
		polled_queue_add(&pool->polled_queue, event->queue, event->at_ns);
	if (event->kind == EVENT_TASK_START)
		handle_task_start(pool, worker, event);
	if (event->kind == EVENT_SAMPLE)
		ensure_task_started(pool, worker, event->sample.turn_start_ns);
	if (event->kind == EVENT_TURN)
		handle_turn(pool, worker, event);
	if (thread->identity.has_exited && !worker->has_exited) {
		worker->has_exited = true;
		pool->live_count--;
	}
}

static void add_queued_tasks(const struct pool_model *pool, const struct task_output *output,
			     uint64_t now_ns)
{
	for (const GQueue *queue = pool->queues; queue < pool->queues + QUEUE_COUNT; queue++) {
		for (const GList *link = queue->head; link; link = link->next) {
			const struct queued_task *queued = link->data;

			if (is_cancelled(pool, queued, now_ns))
				continue;
			pool_task_add_wait(output, &queued->task, queued->task.kind, now_ns);
			output->summary->waiting_tasks++;
		}
	}
}

/* `spans` are the threads' busy spans, which the kernel counts with or without probes. */
static void count_tasks(struct pool_summary *summary, const struct histogram *spans,
			uint64_t busy_ns)
{
	summary->tasks = summary->runs.count;
	/* Between the probe windows, tasks are assumed to be as long as inside them. */
	if (summary->probes == POOL_SUSPENDED) {
		double scale = MAX(compute_ratio(busy_ns, summary->runs.total_ns), 1);

		summary->tasks =
			MAX(spans->count, (uint64_t)MIN((double)summary->tasks * scale, 0x1p60));
	}
	if (summary->probes != POOL_UNPROBED)
		return;
	summary->tasks = spans->count + summary->unfinished_tasks;
	if (spans->count > summary->runs.count) {
		histogram_clear(&summary->runs);
		histogram_merge(&summary->runs, spans);
	}
}

bool pool_model_summarize(const struct pool_model *pool, uint64_t begin_ns, uint64_t now_ns,
			  struct turn_context *context, struct run_aggregator *open_tasks,
			  struct pool_summary *summary)
{
	struct task_output output = {context, pool->output.stacks, &pool->history, open_tasks,
				     summary};
	struct pool_clocks clocks = read_clocks(pool, now_ns);
	uint64_t duration_ns = subtract_saturating(now_ns, begin_ns);
	uint64_t busy_ns = 0, long_tasks_ns = pool->long_tasks_ns;
	struct histogram spans = {0};

	if (!pool->size)
		return false;
	pool_summary_init_from(summary, &pool->finished);
	for (guint i = 0; i < pool->workers->len; i++) {
		const struct pool_worker *worker = pool->workers->pdata[i];
		const struct event *turn = &worker->thread->open_turn;

		histogram_merge(&spans, &worker->thread->turns);
		if (!worker->is_busy || !turn->at_ns ||
		    turn->turn.start_ns != worker->task.start_ns)
			continue;
		long_tasks_ns += pool_task_add(&output, &worker->task, worker->thread, turn,
					       compute_excess_ns(pool, worker, &clocks));
		busy_ns += get_turn_length_ns(turn);
		summary->unfinished_tasks++;
	}
	busy_ns += spans.total_ns;
	add_queued_tasks(pool, &output, now_ns);
	count_tasks(summary, &spans, busy_ns);
	histogram_clear(&spans);
	summary->name = pool->name;
	summary->waiting_tasks += pool->live_count ? pool->polled_queue.latest.depth : 0;
	summary->max_queue_depth = pool->polled_queue.max_depth;
	summary->mean_wait_ns = polled_queue_get_mean_wait_ns(&pool->polled_queue, summary->tasks);
	summary->threads = get_size(pool);
	summary->utilization = MIN(compute_ratio(busy_ns, duration_ns) / summary->threads, 1);
	summary->effective_size =
		MAX(summary->threads - compute_ratio(long_tasks_ns, duration_ns), 0);
	summary->full_ns = clocks.full_ns - pool->restart.full_ns;
	for (enum work_queue queue = 0; queue < QUEUE_COUNT; queue++)
		summary->starved_ns += clocks.starved_ns[queue] - pool->restart.starved_ns[queue];
	pool_summary_sort(summary);
	return true;
}

bool pool_model_restart(struct pool_model *pool, uint64_t now_ns)
{
	struct pool_key key = {pool->finished.pid, pool->finished.id};

	advance_clocks(pool, now_ns);
	pool->restart = pool->clocks;
	pool->long_tasks_ns = 0;
	polled_queue_restart(&pool->polled_queue);
	pool_summary_clear(&pool->finished);
	pool_summary_init(&pool->finished, key);
	pool->finished.probes = pool->probes;
	for (guint i = pool->workers->len; i--;) {
		struct pool_worker *worker = pool->workers->pdata[i];

		if (worker->has_exited) {
			set_busy(pool, worker, false);
			g_hash_table_remove(pool->workers_by_thread, worker->thread);
			g_ptr_array_remove_index_fast(pool->workers, i);
		}
	}
	return pool->workers->len;
}
