/* Word wrapping and color for terminal output. Color needs a tty, and honors NO_COLOR. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

enum { LAYOUT_COLUMNS = 100, MIN_LAYOUT_COLUMNS = 60 };
enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_RED, STYLE_YELLOW, STYLE_GREEN };

struct text_layout {
	FILE *out; /* NULL to count lines only */
	bool has_color;
	int columns, column, indent;
	int pending_spaces;
	int line_count;
	bool lists_all; /* long lists are not abridged */
};

/* Takes the width of a terminal that is narrower than LAYOUT_COLUMNS. */
struct text_layout layout_create(FILE *out);
/* Appends to the current line, and wraps to `indent` before a word that does not fit. */
void layout_printf(struct text_layout *layout, enum style style, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
/* Pads the line to `column`, and makes that the indent. */
void layout_tab(struct text_layout *layout, int column);
void layout_end_line(struct text_layout *layout);
/* Appends `gap` spaces and `text` if they fit, and otherwise starts a line at the indent for
 * `text`. */
void layout_append_item(struct text_layout *layout, int gap, enum style style, const char *text);
int layout_count_lines(const char *text, int columns);

int layout_get_width(const char *text);
size_t layout_count_fitting_bytes(const char *text, int columns);
/* Returns a copy of `text` that fits in `columns`. Drops the start, to keep a path's file name. */
char *layout_truncate(const char *text, int columns);
