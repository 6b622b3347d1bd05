#include "report/tui.h"

#include "report/progress.h"
#include "report/format_util.h"
#include "report/text.h"

#include <curses.h>
#include <stdlib.h>

enum { NAME_COLUMNS = 30, TABLE_COLUMNS = NAME_COLUMNS + 31 };
enum { HISTORY_SECONDS = 120, ESCAPE = 27, PAGE_LINES = 10 };
#define STALL_EXPIRY_NS (1200 * NS_PER_MS)

struct history {
	uint64_t busy_ns;
	float shares[HISTORY_SECONDS]; /* the newest is last */
};

void tui_init(struct tui *tui)
{
	static const short colors[] = {[STYLE_RED] = COLOR_RED,
				       [STYLE_YELLOW] = COLOR_YELLOW,
				       [STYLE_GREEN] = COLOR_GREEN};

	*tui = (struct tui){.histories = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
	if (*(g_getenv("NO_COLOR") ?: "") || start_color() == ERR)
		return;
	use_default_colors();
	for (int style = STYLE_RED; style <= STYLE_GREEN; style++)
		init_pair(style, colors[style], -1);
}

void tui_clear(struct tui *tui)
{
	g_hash_table_unref(tui->histories);
	g_free(tui->stall);
}

void tui_handle_stall(void *context, const struct stall_notice *notice)
{
	struct tui *tui = context;

	g_free(tui->stall);
	tui->stall = progress_format_stall(notice);
	tui->stall_ns = notice->stall.start_ns + notice->stall.ns;
	tui->is_stalled = notice->stall.is_ongoing;
}

bool tui_handle_key(struct tui *tui, int key)
{
	int step = (key == KEY_DOWN || key == 'j') - (key == KEY_UP || key == 'k') +
		   PAGE_LINES * ((key == KEY_NPAGE) - (key == KEY_PPAGE));

	*(tui->shows_detail ? &tui->scroll : &tui->pending_rows) += step;
	if (key == '\n' || key == KEY_ENTER || key == ESCAPE) {
		tui->shows_detail = key != ESCAPE && !tui->shows_detail;
		tui->scroll = 0;
	}
	return key != 'q' && key != 'Q';
}

static attr_t get_attribute(enum style style)
{
	switch (style) {
	case STYLE_PLAIN:
		return A_NORMAL;
	case STYLE_BOLD:
		return A_BOLD;
	case STYLE_DIM:
		return A_DIM;
	default:
		return A_BOLD | COLOR_PAIR(style);
	}
}

/* Appends to the current line, truncated to the terminal width. */
static G_GNUC_PRINTF(2, 3) void draw_text(attr_t attribute, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	attrset(attribute);
	addnstr(text, (int)layout_count_fitting_bytes(text, COLS - 1 - getcurx(stdscr)));
}

static void draw_row(struct tui *tui, const struct result *result, const void *key,
		     const char *name, uint64_t busy_ns, uint32_t threads,
		     const struct histogram *lengths)
{
	static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
	struct history *history = g_hash_table_lookup(tui->histories, key);
	uint64_t elapsed_ns = result->now_ns - MAX(tui->history_ns, result->begin_ns);
	g_autofree char *label = g_strndup(name, layout_count_fitting_bytes(name, NAME_COLUMNS));
	g_autofree char *p99 =
		layout_truncate(format_duration(histogram_get_percentile(lengths, 99)).text, 8);

	if (!history)
		g_hash_table_insert(tui->histories, (void *)key,
				    history = g_new0(struct history, 1));
	if (elapsed_ns) {
		memmove(history->shares, history->shares + 1,
			sizeof(history->shares) - sizeof(float));
		history->shares[HISTORY_SECONDS - 1] =
			(float)MIN(compute_ratio(subtract_saturating(busy_ns, history->busy_ns),
						 elapsed_ns * threads),
				   1);
		history->busy_ns = busy_ns;
	}
	draw_text(A_NORMAL, "%s%*s %5s %*s%s %13s  ", label, NAME_COLUMNS - layout_get_width(label),
		  "", format_percent(history->shares[HISTORY_SECONDS - 1]).text,
		  8 - layout_get_width(p99), "", p99, format_count(lengths->count).text);
	for (int i = CLAMP(HISTORY_SECONDS - (COLS - 1 - TABLE_COLUMNS), 0, HISTORY_SECONDS);
	     i < HISTORY_SECONDS; i++)
		draw_text(A_NORMAL, "%s", bars[(int)(history->shares[i] * 8 + 0.99F)]);
}

/* Returns the next free line. */
static int draw_threads(struct tui *tui, const struct result *result, int line, int last_line)
{
	move(line++, 0);
	draw_text(A_DIM, "%*s %5s %8s %13s  busy, each second", NAME_COLUMNS, "", "busy", "p99",
		  "turns, tasks");
	for (guint i = 0; i < result->loops->len && line < last_line - !!result->pools->len; i++) {
		const struct loop_summary *loop = result_get_loop(result, i);
		g_autofree char *name = format_thread(loop->thread);

		if (loop->thread->identity.has_exited)
			continue;
		move(line++, 0);
		draw_row(tui, result, loop->thread, name,
			 (uint64_t)(loop->utilization * (double)loop->observed_ns), 1,
			 &loop->turns);
	}
	for (guint i = 0; i < result->pools->len && line < last_line; i++) {
		const struct pool_summary *pool = result_get_pool(result, i);
		g_autofree char *name = g_strdup_printf("pool of %u", pool->pid);

		move(line++, 0);
		draw_row(
			tui, result, GUINT_TO_POINTER(pool->pid), name,
			(uint64_t)(pool->utilization * (double)result->duration_ns * pool->threads),
			pool->threads, &pool->runs);
	}
	return line;
}

static const struct hotspot *update_selection(struct tui *tui, const GPtrArray *hotspots)
{
	int index = 0;

	if (!hotspots->len)
		return NULL;
	for (guint i = hotspots->len; i--;) {
		const struct hotspot *other = hotspots->pdata[i];

		if (other->culprit == tui->selected.culprit && other->task == tui->selected.task &&
		    other->cause == tui->selected.cause && tui->has_selection)
			index = (int)i;
	}
	const struct hotspot *hotspot =
		hotspots->pdata[CLAMP(index + tui->pending_rows, 0, (int)hotspots->len - 1)];

	tui->has_selection |= tui->pending_rows || tui->shows_detail;
	tui->selected = (struct cluster_key){
		.culprit = hotspot->culprit, .task = hotspot->task, .cause = hotspot->cause};
	tui->pending_rows = 0;
	return hotspot;
}

static void draw_hotspots(const struct result *result, const struct hotspot *selected, int line)
{
	for (guint i = (guint)MAX((int)selected->index - (LINES - 2 - line), 0);
	     i < result->hotspots->len && line < LINES - 1; i++) {
		const struct hotspot *hotspot = result->hotspots->pdata[i];
		attr_t selection = hotspot == selected ? A_REVERSE : A_NORMAL;
		g_autofree char *verdict = text_format_verdict(&hotspot->placement);
		g_autofree char *run_summary = format_run_summary(result, hotspot);
		g_autofree char *name =
			layout_truncate(hotspot->function, CLAMP(COLS / 4, 8, MAX_NAME_COLUMNS));
		g_autofree char *location =
			format_short_location(hotspot->thread, hotspot->file, hotspot->line,
					      CLAMP(COLS * 3 / 8, 8, MAX_LOCATION_COLUMNS));

		move(line++, 0);
		draw_text(get_attribute(text_get_verdict_style(&hotspot->placement)), "%-8s",
			  verdict);
		draw_text(A_BOLD | selection, "%s", name);
		draw_text(A_DIM, "%s%s", *location ? "  " : "", location);
		draw_text(A_NORMAL, "  %s", run_summary);
	}
}

static void draw_detail(struct tui *tui, const struct result *result, const struct hotspot *hotspot,
			int line)
{
	char *text;
	size_t size;
	struct text_layout layout = {.out = open_memstream(&text, &size),
				     .columns = MAX(COLS - 1, 20)};

	text_write_hotspot(&layout, result, hotspot, 0);
	layout_end_line(&layout);
	text_write_stack(&layout, hotspot);
	fclose(layout.out);
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

	free(text);
	tui->scroll = CLAMP(tui->scroll, 0, MAX((int)g_strv_length(lines) - (LINES - line), 0));
	for (char **cursor = lines + tui->scroll; *cursor && line < LINES - 1; cursor++) {
		move(line++, 0);
		draw_text(cursor == lines ? A_BOLD : A_NORMAL, "%s", *cursor);
	}
}

void tui_draw(struct tui *tui, const struct result *result)
{
	const struct hotspot *selected = update_selection(tui, result->hotspots);
	bool is_stalled = tui->is_stalled && result->now_ns < tui->stall_ns + STALL_EXPIRY_NS;
	g_autofree char *subject = format_subject(result, false);
	g_autofree char *status = g_ascii_strup(status_get_name(result->status), -1);
	g_autofree char *summary = format_status_summary(result);

	erase();
	draw_text(A_NORMAL, "%s: ", subject);
	draw_text(get_attribute(text_get_status_style(result->status)), "%s", status);
	draw_text(A_NORMAL, "  %s", summary);
	move(1, 0);
	draw_text(get_attribute(is_stalled ? STYLE_RED : STYLE_DIM), "%s %s",
		  is_stalled ? "now: " : "last:", tui->stall ?: "no stall so far");
	int line = draw_threads(tui, result, 3, tui->shows_detail ? 5 : MAX(LINES / 2, 5)) + 1;

	tui->history_ns = result->now_ns;
	if (selected && tui->shows_detail)
		draw_detail(tui, result, selected, line);
	else if (selected)
		draw_hotspots(result, selected, line);
	move(LINES - 1, 0);
	draw_text(A_DIM, "%s",
		  tui->shows_detail ? "↑ ↓ scroll   Enter back   q quit"
				    : "↑ ↓ choose   Enter stack and advice   q quit");
	refresh();
}
