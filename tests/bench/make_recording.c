/* Writes a recording of SAMPLES samples: 60 ms stalls in 200 functions, whose stacks are 25 frames
 * deep and have 20,000 distinct leaves. Usage: make_recording SAMPLES FILE */
#include "recording/recorder.h"

enum { CULPRITS = 200, LEAVES = 100, DEPTH = 25, SAMPLES_PER_STALL = 20, STALLS_PER_S = 10 };
#define GAP_NS (3 * NS_PER_MS)

static const struct stack *push_frame(struct stack_table *stacks, const struct stack *caller,
				      const char *prefix, int number, enum origin origin)
{
	g_autofree char *name = g_strdup_printf("%s%d", prefix, number);

	return stack_table_push(
		stacks, caller,
		stack_table_intern_function(stacks, &(struct function){.name = name,
								       .file = "/srv/app.js",
								       .line = number + 1,
								       .origin = origin}),
		number + 2);
}

static void make_stacks(struct stack_table *stacks, const struct stack **leaves)
{
	for (int culprit = 0; culprit < CULPRITS; culprit++) {
		const struct stack *stack = NULL;

		for (int depth = 0; depth < DEPTH - 2; depth++)
			stack = push_frame(stacks, stack, "route", depth, ORIGIN_LIBRARY);
		stack = push_frame(stacks, stack, "handler", culprit, ORIGIN_APP);
		for (int leaf = 0; leaf < LEAVES; leaf++)
			*leaves++ = push_frame(stacks, stack, "helper", leaf, ORIGIN_APP);
	}
}

static void write_stall(struct recorder *recorder, uint64_t start_ns, const struct stack **leaves,
			GRand *random)
{
	struct event event = {.kind = EVENT_SAMPLE, .pid = 1, .thread = 1, .at_ns = start_ns};

	for (int i = 0; i < SAMPLES_PER_STALL; i++) {
		event.at_ns += GAP_NS - g_rand_int_range(random, 0, 9999);
		event.sample =
			(struct sample_event){.stack = leaves[g_rand_int_range(random, 0, LEAVES)],
					      .turn_start_ns = start_ns,
					      .weight_ns = GAP_NS,
					      .step_start.at_ns = start_ns,
					      .ready = 1};
		recorder_handle_event(recorder, &event);
	}
	event.kind = EVENT_TURN;
	event.turn = (struct turn_event){.start_ns = start_ns, .ready = 1};
	recorder_handle_event(recorder, &event);
	event.kind = EVENT_TOTALS;
	event.totals = (struct totals_event){.ready = 1};
	histogram_add(&event.totals.turns, event.at_ns - start_ns);
	recorder_handle_event(recorder, &event);
	histogram_clear(&event.totals.turns);
}

int main(int argc, char **argv)
{
	struct recorder recorder = {
		.path = argv[argc - 1], .may_replace = true, .stacks = stack_table_new()};
	g_autofree const struct stack **leaves = g_new(const struct stack *, CULPRITS *LEAVES);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	uint64_t at_ns = NS_PER_S;

	if (argc != 3 || !recorder_open(&recorder, NULL))
		return 1;
	make_stacks(recorder.stacks, leaves);
	recorder_handle_event(&recorder, &(struct event){.kind = EVENT_BEGIN,
							 .at_ns = at_ns,
							 .begin.costs = costs_get_defaults()});
	recorder_handle_event(&recorder,
			      &(struct event){.kind = EVENT_THREAD,
					      .pid = 1,
					      .thread = 1,
					      .at_ns = at_ns,
					      .identity = {.tid = 1, .runtime = "node"}});
	for (uint64_t remaining = g_ascii_strtoull(argv[1], NULL, 10) / SAMPLES_PER_STALL;
	     remaining; remaining--) {
		write_stall(&recorder, at_ns,
			    leaves + LEAVES * g_rand_int_range(random, 0, CULPRITS), random);
		at_ns += NS_PER_S / STALLS_PER_S;
		if (at_ns % NS_PER_S == 0)
			recorder_handle_event(&recorder,
					      &(struct event){.kind = EVENT_TICK, .at_ns = at_ns});
	}
	recorder_handle_event(&recorder, &(struct event){.kind = EVENT_END, .at_ns = at_ns});
	return !recorder_close(&recorder, NULL);
}
