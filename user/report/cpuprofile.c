/* V8's own format, for DevTools. It holds one thread, so this is the worst loop's stalls, with
 * everything between them shown as idle. */
#include "model/id_table.h"
#include "report/formats.h"
#include "report/json.h"
#include "report/format_util.h"

enum { ROOT_NODE = 1, IDLE_NODE };

struct sample_list {
	struct stack_ids stacks;
	json_t *samples, *deltas;
	uint64_t at_us;
};

static json_t *serialize_node(guint id, const struct function *function)
{
	return json_pack("{si s{ss ss ss sI si} s[]}", "id", id, "callFrame", "functionName",
			 function->name, "scriptId", "0", "url", function->file ?: "", "lineNumber",
			 (json_int_t)function->line - 1, "columnNumber", function->line ? 0 : -1,
			 "children");
}

static void add_node(json_t *nodes, guint parent, const struct function *function)
{
	guint id = (guint)json_array_size(nodes) + 1;

	json_array_append_new(nodes, serialize_node(id, function));
	if (parent)
		json_array_append_new(
			json_object_get(json_array_get(nodes, parent - 1), "children"),
			json_integer(id));
}

/* A sample lasts until the next one. */
static void add_sample(struct sample_list *list, const struct stack *stack, uint64_t at_ns)
{
	uint64_t delta_us = subtract_saturating(at_ns / NS_PER_US, list->at_us);

	json_array_append_new(list->samples,
			      json_integer(IDLE_NODE + stack_ids_get_id(&list->stacks, stack)));
	json_array_append_new(list->deltas, json_integer((json_int_t)delta_us));
	list->at_us += delta_us;
}

static void add_stall(struct sample_list *list, const struct result *result,
		      const struct stall *stall)
{
	uint64_t at_ns = stall->start_ns;

	for (guint i = 0; i < stall->interval_count; at_ns += stall->intervals[i++].ns)
		add_sample(list, result_get_stack(result, &stall->intervals[i]), at_ns);
	add_sample(list, NULL, stall->start_ns + stall->ns);
}

void cpuprofile_write_report(FILE *out, const struct result *result)
{
	uint64_t begin_ns = result->begin_ns;
	struct sample_list list = {
		.samples = json_array(), .deltas = json_array(), .at_us = begin_ns / NS_PER_US};
	json_t *nodes = json_array();

	stack_ids_init(&list.stacks);
	add_sample(&list, NULL, begin_ns);
	for (guint i = 0; i < result->stalls->len; i++)
		if (result->loops->len &&
		    ((const struct stall *)result->stalls->pdata[i])->thread ==
			    result_get_loop(result, 0)->thread)
			add_stall(&list, result, result->stalls->pdata[i]);
	add_sample(&list, NULL, begin_ns + result->duration_ns);

	add_node(nodes, 0, &(struct function){.name = "(root)"});
	add_node(nodes, ROOT_NODE, &(struct function){.name = "(idle)"});
	for (guint i = 0; i < list.stacks.frames.items->len; i++) {
		const struct stack *frame = list.stacks.frames.items->pdata[i];

		add_node(nodes,
			 frame->caller ? IDLE_NODE + stack_ids_get_id(&list.stacks, frame->caller)
				       : ROOT_NODE,
			 stack_get_shown_function(frame));
	}
	json_write_value(out,
			 json_pack("{so sI sI so so}", "nodes", nodes, "startTime",
				   (json_int_t)(begin_ns / NS_PER_US), "endTime",
				   (json_int_t)list.at_us, "samples", list.samples, "timeDeltas",
				   list.deltas),
			 JSON_COMPACT);
	stack_ids_clear(&list.stacks);
}
