/* Builds the events of a synthetic capture, and analyzes them.
 *
 * A stack is written from its root, with ";" between frames. A frame is one of:
 *   name                 in /app/main.js        name@3-9:5  lines 3 to 9, executing line 5
 *   package/file.js#name in node_modules        name>       calling one of its parameters
 *   node:fs#name         in a module of Node's  #name       a builtin
 *   !name                in Node's native code       ?           not symbolized
 *   ^frame               an async caller
 * Several stacks with "|" between them take turns, one for each sample. */
#pragma once

#include "unit.h"

#include "analysis/result.h"

enum { SCENARIO_PID = 100 };
#define SCENARIO_START_NS (1000 * NS_PER_S)
#define SAMPLE_PERIOD_NS NS_PER_MS

enum step_kind { STEP_CALLBACK, STEP_MICROTASK, STEP_SOCKET, STEP_CONTINUED };

struct step_spec {
	const char *stacks; /* NULL for unsampled time */
	double ms;	    /* of own time */
	enum step_kind kind;
	unsigned repeat; /* how many such steps follow each other; 0 means 1 */
	uint64_t trigger_id;
	bool has_distinct_triggers;
	const char *syscall; /* it sleeps in this; "" is a page fault */
	double queued_ms, stopped_ms;
	bool is_in_gc, is_imprecise, writes;
	bool is_seen_once;    /* its length was not observed */
	bool is_rate_limited; /* it is polled throughout, but has one sample */
	const char *route, *path;
};

struct scenario {
	struct stack_table *stacks;
	GArray *events;
	uint64_t now_ns;
	uint32_t thread;
	struct sample_event sample; /* the open turn's state */
	struct turn_event turn;	    /* flags for the next turn */

	struct analysis_options options;
	struct analyzer analyzer;
	struct result result;
	bool is_analyzed;
};

static inline uint64_t ms_to_ns(double ms)
{
	return (uint64_t)(ms * NS_PER_MS + 0.5);
}

static inline void add_event(struct scenario *scenario, struct event event)
{
	event.pid = SCENARIO_PID;
	event.thread = scenario->thread;
	event.at_ns = scenario->now_ns;
	g_array_append_val(scenario->events, event);
}

/* Later turns belong to this thread. */
static inline void add_thread(struct scenario *scenario, struct thread_event identity)
{
	identity.tid = SCENARIO_PID + scenario->thread++;
	identity.runtime = "node";
	add_event(scenario, (struct event){EVENT_THREAD, .identity = identity});
}

static inline struct scenario *new_empty_scenario(void)
{
	struct scenario *scenario = g_new0(struct scenario, 1);

	scenario->stacks = stack_table_new();
	scenario->events = g_array_new(FALSE, FALSE, sizeof(struct event));
	scenario->now_ns = SCENARIO_START_NS;
	scenario->sample.microtasks = scenario->sample.callbacks_created = 1;
	add_event(scenario, (struct event){EVENT_BEGIN, .begin.costs = costs_get_defaults()});
	return scenario;
}

static inline struct scenario *new_scenario(void)
{
	struct scenario *scenario = new_empty_scenario();

	add_thread(scenario, (struct thread_event){0});
	return scenario;
}

static inline void clear_analysis(struct scenario *scenario)
{
	if (scenario->is_analyzed) {
		result_clear(&scenario->result);
		analyzer_clear(&scenario->analyzer);
	}
	scenario->is_analyzed = false;
}

static inline void free_scenario(struct scenario *scenario)
{
	clear_analysis(scenario);
	for (guint i = 0; i < scenario->events->len; i++)
		if (g_array_index(scenario->events, struct event, i).kind == EVENT_TOTALS)
			histogram_clear(
				&g_array_index(scenario->events, struct event, i).totals.turns);
	g_array_unref(scenario->events);
	stack_table_free(scenario->stacks);
	g_free(scenario);
}

typedef struct scenario scenario_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(scenario_t, free_scenario)

static inline const struct stack *push_frame(struct stack_table *stacks, const struct stack *caller,
					     const char *text)
{
	bool is_async = *text == '^';
	g_auto(GStrv) parts = g_strsplit(text + is_async, "#", 2);
	char *name = parts[1] ?: parts[0], *lines = strchr(name, '@');
	g_autofree char *package_file = g_strconcat("/app/node_modules/", parts[0], NULL);
	struct function function = {name, "/app/main.js", .origin = ORIGIN_APP};
	struct stack frame = {caller, .is_forwarding = g_str_has_suffix(name, ">"),
			      .is_async = is_async};

	if (lines) {
		function.line = (uint32_t)strtoul(lines + 1, &lines, 10);
		function.end_line = (uint32_t)strtoul(lines + 1, &lines, 10);
		frame.line = (uint32_t)strtoul(lines + 1, NULL, 10);
	}
	name[strcspn(name, "@>")] = '\0';
	if (*name == '?') {
		function = (struct function){"(unknown)"};
	} else if (*name == '&') { /* a native application's function, without source lines */
		function = (struct function){name + 1, "/usr/bin/server", .origin = ORIGIN_APP,
					     .flags = FUNCTION_NATIVE};
	} else if (*name == '!') {
		function = (struct function){name + 1, "/usr/bin/node", .origin = ORIGIN_SYSTEM,
					     .flags = FUNCTION_NATIVE};
	} else if (parts[1] && strchr(parts[0], '/') && !strchr(parts[0], ':')) {
		function.file = package_file;
		function.origin = ORIGIN_LIBRARY;
	} else if (parts[1]) {
		function.file = *parts[0] ? parts[0] : NULL;
		function.origin = ORIGIN_RUNTIME;
	}
	frame.function = stack_table_intern_function(stacks, &function);
	return stack_table_intern_frame(stacks, &frame);
}

static inline const struct stack *parse_stack(struct stack_table *stacks, const char *text)
{
	g_auto(GStrv) frames = g_strsplit(text, ";", -1);
	const struct stack *stack = NULL;

	for (char **frame = frames; *frame; frame++)
		stack = push_frame(stacks, stack, *frame);
	return stack;
}

static inline void advance_counters(struct sample_event *sample, const struct step_spec *spec)
{
	sample->step_serial++;
	sample->reads += spec->kind == STEP_SOCKET;
	sample->written_bytes += spec->writes ? 100 : 0;
	sample->trigger_id = spec->has_distinct_triggers ? sample->step_serial : spec->trigger_id;
	sample->microtasks += spec->kind == STEP_MICROTASK;
	sample->callback_id = spec->kind == STEP_MICROTASK ? 0 : sample->step_serial;
}

static inline void add_samples(struct scenario *scenario, const struct step_spec *spec)
{
	g_auto(GStrv) stacks = g_strsplit(spec->stacks, "|", -1);
	struct sample_event *sample = &scenario->sample;
	uint64_t own_ns = ms_to_ns(spec->ms), start_ns = scenario->now_ns;
	uint64_t count = spec->syscall || spec->is_seen_once || spec->is_rate_limited
				 ? 1
				 : MAX(own_ns / SAMPLE_PERIOD_NS, 1);
	struct blocking_call call = {spec->syscall && *spec->syscall ? spec->syscall : NULL};

	call.reason = call.syscall ? WAIT_INTERRUPTIBLE : WAIT_DISK;
	sample->call = spec->syscall ? stack_table_intern_call(scenario->stacks, &call) : NULL;
	sample->labels = spec->route || spec->path
				 ? stack_table_add_label(scenario->stacks, NULL,
							 spec->route ? LABEL_ROUTE : LABEL_PATH,
							 spec->route ?: spec->path)
				 : NULL;
	sample->is_in_gc = spec->is_in_gc;
	sample->is_leaf_imprecise = spec->is_imprecise;
	sample->weight_ns = spec->syscall ? 0 : own_ns / count;
	for (uint64_t i = 0; i < count; i++) {
		scenario->now_ns =
			start_ns + (spec->syscall ? 0 : (2 * i + 1) * own_ns / (2 * count));
		sample->stack = parse_stack(scenario->stacks, stacks[i % g_strv_length(stacks)]);
		add_event(scenario, (struct event){EVENT_SAMPLE, .sample = *sample});
		sample->previous_step = (struct run_end){0};
	}
	scenario->now_ns = start_ns;
}

static inline void add_step(struct scenario *scenario, const struct step_spec *spec)
{
	struct sample_event *sample = &scenario->sample;
	uint64_t held_ns = spec->is_seen_once ? 0 : ms_to_ns(spec->ms);

	if (spec->kind == STEP_CONTINUED) {
		held_ns += sample->previous_step.held_ns;
	} else {
		advance_counters(sample, spec);
		sample->step_start = (struct mark){scenario->now_ns, sample->waits};
	}
	if (spec->stacks)
		add_samples(scenario, spec);
	scenario->now_ns +=
		ms_to_ns(spec->ms) + ms_to_ns(spec->queued_ms) + ms_to_ns(spec->stopped_ms);
	sample->waits.blocked_ns += spec->syscall ? ms_to_ns(spec->ms) : 0;
	sample->waits.queued_ns += ms_to_ns(spec->queued_ms);
	sample->waits.stopped_ns += ms_to_ns(spec->stopped_ms);
	if (spec->stacks)
		sample->previous_step =
			(struct run_end){{scenario->now_ns, sample->waits}, held_ns};
}

/* Adds turns that are too short to be reported one by one. */
static inline void add_short_turns(struct scenario *scenario, uint64_t count, double ms,
				   uint64_t ready, double queued_ms)
{
	struct event event = {EVENT_TOTALS,
			      .totals = {.ready = ready, .queued_ns = ms_to_ns(queued_ms)}};

	histogram_add_weighted(&event.totals.turns, ms_to_ns(ms), count);
	add_event(scenario, event);
}

static inline void add_turn_of(struct scenario *scenario, uint32_t ready,
			       const struct step_spec *specs, size_t count)
{
	struct sample_event *sample = &scenario->sample;
	struct turn_event turn = scenario->turn;

	sample->turn_start_ns = turn.start_ns = scenario->now_ns;
	sample->ready = turn.ready = ready;
	sample->waits = (struct waits){0};
	sample->previous_step = (struct run_end){0};
	for (size_t i = 0; i < count; i++)
		for (unsigned j = 0; j < MAX(specs[i].repeat, 1); j++)
			add_step(scenario, &specs[i]);
	turn.waits = sample->waits;
	turn.last_step = sample->previous_step;
	add_event(scenario, (struct event){EVENT_TURN, .turn = turn});
	if (!turn.is_ongoing && !turn.is_start_up)
		add_short_turns(scenario, 1,
				ns_to_ms(scenario->now_ns - turn.start_ns - turn.waits.stopped_ns),
				ready, ns_to_ms(turn.waits.queued_ns));
	scenario->turn = (struct turn_event){0};
	scenario->now_ns += NS_PER_MS;
}

/* Adds `count` alike turns, each with `ready` events and the steps that follow. */
#define ADD_TURNS(scenario, count, ready, ...)                            \
	for (int turn_index = 0; turn_index < (count); turn_index++) {    \
		const struct step_spec specs[] = {__VA_ARGS__};           \
		add_turn_of(scenario, ready, specs, G_N_ELEMENTS(specs)); \
	}

/* Analyzes the events so far, as a capture of at least `seconds`. The result lasts until the next
 * call. */
static inline const struct result *analyze(struct scenario *scenario, double seconds)
{
	uint64_t end_ns = MAX(scenario->now_ns, SCENARIO_START_NS + ms_to_ns(1000 * seconds));

	clear_analysis(scenario);
	analyzer_init(&scenario->analyzer, &scenario->options, scenario->stacks);
	for (guint i = 0; i < scenario->events->len; i++)
		analyzer_handle_event(&scenario->analyzer,
				      &g_array_index(scenario->events, struct event, i));
	analyzer_handle_event(&scenario->analyzer, &(struct event){EVENT_END, .at_ns = end_ns});
	result_init(&scenario->result, &scenario->analyzer);
	scenario->is_analyzed = true;
	return &scenario->result;
}

static inline const struct hotspot *get_hotspot(const struct result *result, guint index)
{
	assert_true(index < result->hotspots->len);
	return result->hotspots->pdata[index];
}

/* `expected` has "FUNCTION CAUSE RUNS" for each hotspot over the budget, with ", " between them. */
#define assert_hotspots(scenario, expected)                                          \
	do {                                                                         \
		g_autofree char *summary = summarize_hotspots(analyze(scenario, 1)); \
		assert_string_equal(summary, expected);                              \
	} while (0)

static inline char *summarize_hotspots(const struct result *result)
{
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < result->hotspots->len; i++) {
		const struct hotspot *hotspot = get_hotspot(result, i);

		if (!hotspot->placement.is_within_budget)
			g_string_append_printf(text, "%s%s %s %u", text->len ? ", " : "",
					       hotspot->function, cause_get_name(hotspot->cause),
					       (unsigned)hotspot->run_count);
	}
	return g_string_free(text, FALSE);
}
