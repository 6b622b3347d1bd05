#include "runtime/v8/js_directive.h"

/* A range of a script's text. */
struct span {
	const struct v8_text *source;
	uint32_t start, end;
};

static bool is_in_set(gunichar2 character, const char *set)
{
	return character && character < 128 && strchr(set, character);
}

static bool is_space(gunichar2 character)
{
	return g_unichar_isspace(character) || character == '\v' || character == 0xfeff;
}

/* Removes whitespace and the characters of `set` from the start of `span`. */
static void skip_space_and(struct span *span, const char *set)
{
	for (; span->start < span->end; span->start++) {
		gunichar2 character = v8_text_get_character(span->source, span->start);

		if (!is_space(character) && !is_in_set(character, set))
			return;
	}
}

static bool consume_prefix(struct span *span, const char *prefix)
{
	uint32_t offset = span->start;

	for (; *prefix; prefix++, offset++)
		if (offset == span->end ||
		    v8_text_get_character(span->source, offset) != (uint8_t)*prefix)
			return false;
	span->start = offset;
	return true;
}

static bool consume_marker(struct span *span)
{
	return consume_prefix(span, "//#") || consume_prefix(span, "//@");
}

/* Returns the value if all of `comment` is the directive `name`, or NULL. */
static char *match_directive(struct span comment, const char *name)
{
	if (!consume_marker(&comment))
		return NULL;
	skip_space_and(&comment, "");
	if (!consume_prefix(&comment, name) || !consume_prefix(&comment, "="))
		return NULL;
	struct span rest = comment;

	while (rest.start < rest.end && !is_space(v8_text_get_character(rest.source, rest.start)))
		rest.start++;
	uint32_t value_end = rest.start;

	skip_space_and(&rest, "");
	if (rest.start < rest.end || value_end == comment.start)
		return NULL;
	return v8_text_to_utf8(comment.source, comment.start, value_end);
}

/* The directive can follow code on its line. Before a quote, it could be part of a string. */
static char *find_after_code(struct span line, const char *name)
{
	for (uint32_t offset = line.end; offset-- > line.start;) {
		gunichar2 character = v8_text_get_character(line.source, offset);
		struct span comment = {line.source, offset, line.end};

		if (is_in_set(character, "\"'`"))
			break;
		if (character == '/' && consume_marker(&comment))
			return match_directive((struct span){line.source, offset, line.end}, name);
	}
	return NULL;
}

char *js_find_directive(const struct v8_text *source, const GArray *line_starts, const char *name)
{
	uint32_t end = source->length;

	for (guint i = line_starts->len; i--; end = g_array_index(line_starts, uint32_t, i)) {
		struct span line = {source, g_array_index(line_starts, uint32_t, i), end};

		/* A module loader can close its wrapper function after the module's comments. */
		skip_space_and(&line, "});");
		char *value = match_directive(line, name);

		if (value)
			return value;
		if (line.start < line.end && !consume_prefix(&line, "//"))
			return find_after_code(line, name);
	}
	return NULL;
}
