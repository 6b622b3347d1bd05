#include "report/text_layout.h"

#include <sys/ioctl.h>
#include <unistd.h>

struct text_layout layout_create(FILE *out)
{
	const char *no_color = g_getenv("NO_COLOR") ?: "";
	struct winsize size = {0};

	(void)ioctl(fileno(out), TIOCGWINSZ, &size);
	return (struct text_layout){
		.out = out,
		.columns = CLAMP(size.ws_col ?: LAYOUT_COLUMNS, MIN_LAYOUT_COLUMNS, LAYOUT_COLUMNS),
		.has_color = isatty(fileno(out)) && !*no_color &&
			     g_strcmp0(g_getenv("TERM"), "dumb") != 0};
}

static int get_character_width(const char *cursor)
{
	gunichar character = g_utf8_get_char(cursor);

	return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

static int get_span_width(const char *cursor, const char *end)
{
	int columns = 0;

	for (; cursor < end; cursor = g_utf8_next_char(cursor))
		columns += get_character_width(cursor);
	return columns;
}

int layout_get_width(const char *text)
{
	return get_span_width(text, strchr(text, '\0'));
}

size_t layout_count_fitting_bytes(const char *text, int columns)
{
	const char *end = text;

	while (*end && (columns -= get_character_width(end)) >= 0)
		end = g_utf8_next_char(end);
	return (size_t)(end - text);
}

char *layout_truncate(const char *text, int columns)
{
	int width = layout_get_width(text);

	if (width <= columns)
		return g_strdup(text);
	for (; *text && width >= columns; text = g_utf8_next_char(text))
		width -= get_character_width(text);
	return g_strconcat("…", text, NULL);
}

static void break_line(struct text_layout *layout)
{
	if (layout->out)
		fputc('\n', layout->out);
	layout->line_count++;
	layout->column = 0;
	layout->pending_spaces = layout->indent;
}

void layout_end_line(struct text_layout *layout)
{
	layout->indent = 0;
	break_line(layout);
}

void layout_tab(struct text_layout *layout, int column)
{
	layout->pending_spaces = MAX(column - layout->column, layout->column ? 1 : 0);
	layout->indent = column;
}

static void wrap_if_needed(struct text_layout *layout, int columns)
{
	if (layout->column > layout->indent &&
	    layout->column + layout->pending_spaces + columns > layout->columns)
		break_line(layout);
}

static void write_word(struct text_layout *layout, const char *cursor, const char *end)
{
	int columns = get_span_width(cursor, end);

	if (columns <= layout->columns - layout->indent)
		wrap_if_needed(layout, columns);
	for (; cursor < end; cursor = g_utf8_next_char(cursor)) {
		wrap_if_needed(layout, get_character_width(cursor));
		if (layout->out)
			fprintf(layout->out, "%*s%.*s", layout->pending_spaces, "",
				(int)(g_utf8_next_char(cursor) - cursor), cursor);
		layout->column += layout->pending_spaces + get_character_width(cursor);
		layout->pending_spaces = 0;
	}
}

/* A number and the following word, its unit, count as one word for wrapping. */
static const char *find_word_end(const char *word)
{
	const char *end = strchrnul(word, ' ');

	if (*end && g_ascii_isdigit(end[-1]) && end[1] != ' ' && end[1])
		return strchrnul(end + 1, ' ');
	return end;
}

void layout_printf(struct text_layout *layout, enum style style, const char *format, ...)
{
	static const char *const codes[] = {"0", "1", "2", "1;31", "1;33", "1;32"};
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	if (layout->has_color && style)
		fprintf(layout->out, "\033[%sm", codes[style]);
	for (const char *cursor = text, *end; *cursor; cursor = end) {
		end = *cursor == ' ' ? cursor + 1 : find_word_end(cursor);
		if (*cursor == ' ')
			layout->pending_spaces++;
		else
			write_word(layout, cursor, end);
	}
	if (layout->has_color && style)
		fputs("\033[0m", layout->out);
}

void layout_append_item(struct text_layout *layout, int gap, enum style style, const char *text)
{
	if (layout->column > layout->indent)
		layout->pending_spaces += gap;
	wrap_if_needed(layout, layout_get_width(text));
	layout_printf(layout, style, "%s", text);
}

int layout_count_lines(const char *text, int columns)
{
	struct text_layout layout = {.columns = columns};

	layout_printf(&layout, STYLE_PLAIN, "%s", text);
	return layout.line_count + 1;
}
