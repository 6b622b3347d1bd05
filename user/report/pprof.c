/* Time by stack, with labels for the thread, the cause, the verdict and the request. */
#include "model/id_table.h"
#include "model/request.h"
#include "report/formats.h"
#include "report/format_util.h"

#include <unistd.h>
#include <zlib.h>

#include "pprof.pb-c.h"

struct builder {
	const struct result *result;
	struct id_table strings;
	struct stack_ids stacks;
	GStringChunk *thread_names;
	gzFile out;
};

/* Concatenated protobuf messages merge on parsing, so each part is a separate Profile. */
static void write_message(const struct builder *builder, const Pprof__Profile *part)
{
	g_autofree uint8_t *bytes = g_malloc(pprof__profile__get_packed_size(part));

	gzwrite(builder->out, bytes, (unsigned)pprof__profile__pack(part, bytes));
}

static int64_t intern_string(struct builder *builder, const char *text)
{
	return id_table_get_id(&builder->strings, text);
}

static void write_sample(struct builder *builder, const struct stack_weight *weight)
{
	g_autofree char *thread = format_thread(weight->thread);
	const char *pairs[][2] = {
		{"thread", g_string_chunk_insert_const(builder->thread_names, thread)},
		{"cause", cause_get_name(weight->cause)},
		{"verdict", format_get_verdict_name(weight->hotspot)},
		{"method", label_set_find(weight->labels, LABEL_METHOD)},
		{"route", request_get_route(weight->labels)},
		{"operation", label_set_find(weight->labels, LABEL_OPERATION)}};
	g_autoptr(GArray) locations = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	Pprof__Label values[G_N_ELEMENTS(pairs)], *pointers[G_N_ELEMENTS(pairs)];
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	for (const struct stack *frame = weight->stack; frame; frame = frame->caller)
		g_array_append_val(locations,
				   (uint64_t){stack_ids_get_id(&builder->stacks, frame)});
	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
		if (!pairs[i][1])
			continue;
		pprof__label__init(pointers[sample.n_labels++] = &values[i]);
		values[i].key = intern_string(builder, pairs[i][0]);
		values[i].text = intern_string(builder, pairs[i][1]);
	}
	sample.n_locations = locations->len;
	sample.locations = (uint64_t *)locations->data;
	sample.n_values = part.n_samples = 1;
	sample.values = &(int64_t){(int64_t)weight->ns};

	sample.labels = pointers;
	part.samples = &(Pprof__Sample *){&sample};
	write_message(builder, &part);
}

static void write_location(struct builder *builder, const struct stack *frame)
{
	Pprof__Line line = PPROF__LINE__INIT;
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	line.function =
		id_table_get_id(&builder->stacks.functions, stack_get_shown_function(frame));
	line.line = frame->line;
	location.id = stack_ids_get_id(&builder->stacks, frame);
	location.n_lines = part.n_locations = 1;
	location.lines = &(Pprof__Line *){&line};
	part.locations = &(Pprof__Location *){&location};
	write_message(builder, &part);
}

static void write_function(struct builder *builder, const struct function *source)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	function.id = id_table_get_id(&builder->stacks.functions, source);
	function.name = intern_string(builder, source->name);
	function.file = intern_string(builder, source->file);
	function.first_line = source->line;
	part.n_functions = 1;
	part.functions = &(Pprof__Function *){&function};
	write_message(builder, &part);
}

static void write_metadata(struct builder *builder)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	GPtrArray *strings = builder->strings.items;

	type.name = intern_string(builder, "held");
	type.unit = intern_string(builder, "nanoseconds");
	g_ptr_array_insert(strings, 0, "");
	part.n_sample_types = 1;
	part.sample_types = &(Pprof__ValueType *){&type};
	part.n_strings = strings->len;
	part.strings = (char **)strings->pdata;
	part.start_unix_ns = builder->result->begin.unix_ns;
	part.duration_ns = (int64_t)builder->result->duration_ns;
	write_message(builder, &part);
}

void pprof_write_report(FILE *out, const struct result *result)
{
	struct builder builder = {.result = result,
				  .thread_names = g_string_chunk_new(1024),
				  .out = gzdopen(dup(fileno(out)), "w1")};

	id_table_init(&builder.strings);
	stack_ids_init(&builder.stacks);
	for (guint i = 0; i < result->weights->len; i++)
		write_sample(&builder, result_get_weight(result, i));
	for (guint i = 0; i < builder.stacks.frames.items->len; i++)
		write_location(&builder, builder.stacks.frames.items->pdata[i]);
	for (guint i = 0; i < builder.stacks.functions.items->len; i++)
		write_function(&builder, builder.stacks.functions.items->pdata[i]);
	write_metadata(&builder);
	/* zlib wrote to a duplicate descriptor. Repeat the failing write on `out`, so that the
	 * caller sees the error. */
	if (gzclose(builder.out) != Z_OK)
		fputc('\0', out);
	stack_ids_clear(&builder.stacks);
	id_table_clear(&builder.strings);
	g_string_chunk_free(builder.thread_names);
}
