/* Chrome's trace events, for Perfetto: each stall and long task, with its stacks nested under it.
 */
#include "report/formats.h"
#include "report/json.h"
#include "report/format_util.h"

struct track {
	FILE *out;
	const struct result *result;
	const struct thread_state *thread;
	GHashTable *quoted_names;	    /* JSON strings, by function */
	GPtrArray *open_calls, *next_calls; /* struct function, leaf first */
	bool has_events;
};

static char *quote_json(const char *text)
{
	json_auto_t *string = json_string(text);

	return json_dumps(string, JSON_ENCODE_ANY);
}

/* A trace has hundreds of thousands of events, so they are printed without building a value for
 * each. `quoted_name` and `arguments`, which can be NULL, are JSON. */
static void write_event(struct track *track, char phase, const char *quoted_name, uint64_t at_ns,
			const char *arguments)
{
	uint64_t ns = subtract_saturating(at_ns, track->result->begin_ns);

	fprintf(track->out,
		"%s{\"ph\":\"%c\",\"name\":%s,\"pid\":%u,\"tid\":%u,\"ts\":%llu.%03llu%s%s}\n",
		track->has_events ? "," : "", phase, quoted_name, track->thread->pid,
		track->thread->identity.tid, ns / NS_PER_US, ns % NS_PER_US,
		arguments ? ",\"args\":" : "", arguments ?: "");
	track->has_events = true;
}

static void write_call(struct track *track, char phase, const struct function *function,
		       uint64_t at_ns)
{
	char *name = g_hash_table_lookup(track->quoted_names, function);

	if (!name)
		g_hash_table_insert(track->quoted_names, (void *)function,
				    name = quote_json(function->name));
	write_event(track, phase, name, at_ns, NULL);
}

/* Ends the calls that are not in `stack`, and begins those that are new in it. */
static void switch_stack(struct track *track, const struct stack *stack, uint64_t at_ns)
{
	GPtrArray *open = track->open_calls, *next = track->next_calls;

	g_ptr_array_set_size(next, 0);
	for (; stack; stack = stack->caller)
		g_ptr_array_add(next, (void *)stack_get_shown_function(stack));
	guint ended_count = open->len, new_count = next->len;

	while (ended_count && new_count &&
	       open->pdata[ended_count - 1] == next->pdata[new_count - 1]) {
		ended_count--;
		new_count--;
	}
	for (guint i = 0; i < ended_count; i++)
		write_call(track, 'E', open->pdata[i], at_ns);
	while (new_count--)
		write_call(track, 'B', next->pdata[new_count], at_ns);
	track->open_calls = next;
	track->next_calls = open;
}

static void write_stall(struct track *track, const struct stall *stall, const char *kind)
{
	const struct hotspot *hotspot = result_find_hotspot(track->result, stall);
	g_autofree char *name =
		g_strdup_printf("%s: %s", kind, hotspot ? hotspot->function : "many short runs");
	g_autofree char *quoted_name = quote_json(name);
	g_autofree char *arguments = g_strdup_printf(
		"{\"verdict\":\"%s\",\"cause\":\"%s\"}", format_get_verdict_name(hotspot),
		cause_get_name(hotspot ? hotspot->cause : CAUSE_CPU));
	uint64_t at_ns = stall->start_ns;

	track->thread = stall->thread;
	write_event(track, 'B', quoted_name, at_ns, arguments);
	for (guint i = 0; i < stall->interval_count; at_ns += stall->intervals[i++].ns)
		switch_stack(track, stall->intervals[i].stack, at_ns);
	switch_stack(track, NULL, at_ns);
	write_event(track, 'E', quoted_name, at_ns, NULL);
}

void trace_write_report(FILE *out, const struct result *result)
{
	const GPtrArray *threads = result->threads;
	g_autoptr(GHashTable) quoted_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GPtrArray) open_calls = g_ptr_array_new();
	g_autoptr(GPtrArray) next_calls = g_ptr_array_new();
	struct track track = {out, result, NULL, quoted_names, open_calls, next_calls};

	fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n", out);
	for (guint i = 0; i < threads->len; i++) {
		g_autofree char *name = format_thread(track.thread = threads->pdata[i]);
		g_autofree char *quoted_name = quote_json(name);
		g_autofree char *arguments = g_strconcat("{\"name\":", quoted_name, "}", NULL);

		write_event(&track, 'M', "\"thread_name\"", 0, arguments);
	}
	for (guint i = 0; i < result->stalls->len; i++)
		write_stall(&track, result->stalls->pdata[i], "stall");
	for (guint i = 0; i < result->long_tasks->len; i++)
		write_stall(&track, result->long_tasks->pdata[i], "task");
	fputs("]}\n", out);
}
