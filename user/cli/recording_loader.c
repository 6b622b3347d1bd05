#include "cli/recording_loader.h"

#include "util/error.h"
#include "recording/reader.h"

#include <errno.h>

static FILE *open_input(const char *path, GError **error)
{
	FILE *file = g_str_equal(path, "-") ? stdin : fopen(path, "re");

	if (!file)
		(void)fail(error, "cannot read %s: %s", path, g_strerror(errno));
	return file;
}

static void handle_event(void *context, const struct event *event)
{
	struct loaded_recording *loaded = context;

	if (loaded->meter)
		blocking_meter_handle_event(loaded->meter, event);
	analyzer_handle_event(&loaded->analyzer, event);
}

bool recording_loader_load(struct loaded_recording *loaded, const char *path,
			   const struct options *options, struct event_filter *filter,
			   GError **error)
{
	FILE *file = open_input(path, error);

	loaded->stacks = stack_table_new();
	analyzer_init(&loaded->analyzer, &options->analysis, loaded->stacks);
	loaded->meter = options->fail_over_ns ? blocking_meter_new(&loaded->analyzer) : NULL;
	if (!file)
		return false;
	filter->next = (struct event_sink){handle_event, loaded};
	filter->pids = options->capture.selection.pids;
	bool is_read =
		replay_recording(file, path, loaded->stacks,
				 &(struct event_sink){event_filter_handle_event, filter}, error);

	fclose(file);
	event_filter_clear(filter);
	if (is_read && (!filter->is_open || filter->to_ns <= filter->from_ns))
		return fail(error, "%s has nothing between --from and --to", path);
	if (is_read && filter->pids->len && !loaded->analyzer.threads->len)
		return fail(error, "%s has no loop of that process", path);
	return is_read;
}

void recording_loader_clear(struct loaded_recording *loaded)
{
	g_clear_pointer(&loaded->meter, blocking_meter_free);
	analyzer_clear(&loaded->analyzer);
	stack_table_free(loaded->stacks);
}
