#include "report/progress.h"

#include "report/detail.h"
#include "report/format_util.h"

#include <stdio.h>

#define PROGRESS_INTERVAL_NS (200 * NS_PER_MS)
#define STALL_INTERVAL_NS NS_PER_S
/* The first stall of this many culprits is printed regardless of STALL_INTERVAL_NS. */
enum { MAX_NEW_CULPRITS = 20 };

void progress_init(struct progress_printer *progress, bool is_terminal)
{
	*progress = (struct progress_printer){.is_terminal = is_terminal,
					      .printed_culprits = g_hash_table_new(NULL, NULL)};
}

static void erase_progress(struct progress_printer *progress)
{
	if (progress->is_line_shown)
		fputs("\r\033[K", stderr);
	progress->is_line_shown = false;
}

void progress_clear(struct progress_printer *progress)
{
	erase_progress(progress);
	g_hash_table_unref(progress->printed_culprits);
}

static const char *get_stall_verb(const struct stall *stall)
{
	if (stall->is_ongoing)
		return "is stalled, for at least";
	return stall->is_partial ? "stalled for at least" : "stalled for";
}

char *progress_format_stall(const struct stall_notice *notice)
{
	const struct stall *stall = &notice->stall;
	const struct stack *frame = notice->example.frame ? notice->example.frame->stack : NULL;
	g_autofree char *thread = format_thread(stall->thread);
	g_autofree char *location =
		format_location(stall->thread, frame ? frame->function->file : NULL,
				frame ? frame->line ?: frame->function->line : 0);
	g_autofree char *detail =
		format_call_detail(&notice->example.duration, notice->cause, notice->child);

	if (!stall->cluster)
		return g_strdup_printf("%s %s %s: many short runs", thread, get_stall_verb(stall),
				       format_duration(stall->ns).text);
	return g_strdup_printf("%s %s %s: %s%s%s  (%s%s%s)", thread, get_stall_verb(stall),
			       format_duration(stall->ns).text,
			       notice->culprit ? notice->culprit->function->name
					       : cause_get_label(notice->cause),
			       *location ? "  " : "", location, cause_get_name(notice->cause),
			       detail ? ", " : "", detail ?: "");
}

void progress_handle_stall(void *context, const struct stall_notice *notice)
{
	struct progress_printer *progress = context;
	const struct stall *stall = &notice->stall;
	uint64_t now_ns = stall->start_ns + stall->ns;

	if (!stall->cluster && !stall->is_ongoing)
		return;
	bool is_new = g_hash_table_size(progress->printed_culprits) < MAX_NEW_CULPRITS &&
		      g_hash_table_add(progress->printed_culprits, (void *)notice->culprit);

	if (!is_new && !stall->is_ongoing && now_ns < progress->printed_ns + STALL_INTERVAL_NS)
		return;
	g_autofree char *line = progress_format_stall(notice);

	erase_progress(progress);
	fprintf(stderr, "%s\n", line);
	progress->printed_ns = now_ns;
}

void progress_update(struct progress_printer *progress, uint64_t elapsed_ns, uint64_t stall_count,
		     uint64_t duration_ns)
{
	if (!progress->is_terminal ||
	    (progress->is_line_shown && elapsed_ns < progress->updated_ns + PROGRESS_INTERVAL_NS))
		return;
	erase_progress(progress);
	fprintf(stderr, "watching: %.1f s%s%s, %s stall%s so far; Ctrl-C for the report",
		compute_ratio(elapsed_ns, NS_PER_S), duration_ns ? " of " : "",
		duration_ns ? format_duration(duration_ns).text : "",
		format_count(stall_count).text, get_plural_suffix(stall_count));
	progress->is_line_shown = true;
	progress->updated_ns = elapsed_ns;
}
