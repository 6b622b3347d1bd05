/* Replays the input as a recording of either version, after repairing its headers and checksums,
 * and writes every report format for it. */
#include "model/event_filter.h"
#include "recording/format.h"
#include "recording/reader.h"
#include "report/diff.h"
#include "report/formats.h"

/* The last block is cut or extended to the end of the input. */
static void repair_recording(uint8_t *bytes, size_t size)
{
	struct recording_header header;
	struct block_header block;

	memcpy(&header, bytes, sizeof(header));
	header = make_recording_header((header.version - 1) % RECORDING_VERSION + 1);
	memcpy(bytes, &header, sizeof(header));
	for (size_t offset = sizeof(header); offset + sizeof(block) < size;
	     offset += sizeof(block) + block.size) {
		size_t remaining = size - offset - sizeof(block);

		memcpy(&block, bytes + offset, sizeof(block));
		block = make_block_header(bytes + offset + sizeof(block),
					  MIN(block.size ?: remaining, remaining));
		memcpy(bytes + offset, &block, sizeof(block));
	}
}

static void write_reports(const struct analyzer *analyzer)
{
	static const char *const formats[] = {"text",	"json",	 "html",      "pprof",
					      "folded", "trace", "cpuprofile"};
	FILE *output = fopen("/dev/null", "we");
	struct result result;

	result_init(&result, analyzer);
	if (result_check(&result, NULL)) {
		for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
			formats_find_by_name(formats[i])->write(output, &result);
		diff_write_text(output, &result, &result);
		diff_write_json(output, &result, &result);
	}
	result_clear(&result);
	fclose(output);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < sizeof(struct recording_header))
		return 0;
	/* The version's complement is overwritten, so its bits can select options. */
	uint8_t choices = ~data[offsetof(struct recording_header, version_complement) + 1];
	struct analysis_options options = {.costs.budget_ns = choices & 1 ? NS_PER_MS : 0,
					   .app = choices & 2 ? "node_modules/*" : NULL,
					   .ignore = choices & 4 ? "*.js" : NULL,
					   .functions = choices & 8 ? "renderPage" : NULL};
	g_autofree uint8_t *bytes = g_memdup2(data, size);
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct stack_table *stacks = stack_table_new();
	struct analyzer analyzer;
	struct event_filter filter = {.next = {analyzer_handle_event, &analyzer},
				      .from.after_ns = choices & 16 ? NS_PER_S : 0,
				      .to.after_ns = choices & 32 ? 2 * NS_PER_S : 0,
				      .pids = pids};

	repair_recording(bytes, size);
	FILE *file = fmemopen(bytes, size, "r");

	analyzer_init(&analyzer, &options, stacks);
	if (replay_recording(file, "input", stacks,
			     &(struct event_sink){event_filter_handle_event, &filter}, NULL))
		write_reports(&analyzer);
	fclose(file);
	event_filter_clear(&filter);
	analyzer_clear(&analyzer);
	stack_table_free(stacks);
	return 0;
}
