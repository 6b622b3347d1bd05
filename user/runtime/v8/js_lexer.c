#include "runtime/v8/js_lexer.h"

static const char *skip_space_and_comments(const char *cursor)
{
	for (;;) {
		cursor += strspn(cursor, " \t\r\n\v\f");
		if (cursor[0] != '/' || (cursor[1] != '/' && cursor[1] != '*'))
			return cursor;
		const char *terminator = cursor[1] == '/' ? "\n" : "*/";
		const char *end = strstr(cursor + 2, terminator);

		cursor = end ? end + strlen(terminator) : strchr(cursor, '\0');
	}
}

/* `cursor` is at the opening delimiter. A template's part also ends after "${". */
static const char *skip_literal(const char *cursor, char delimiter)
{
	bool is_in_class = false;

	for (cursor++; *cursor; cursor++) {
		if (*cursor == '\\' && cursor[1])
			cursor++;
		else if (*cursor == delimiter && !is_in_class)
			return cursor + 1;
		else if (delimiter == '`' && cursor[0] == '$' && cursor[1] == '{')
			return cursor + 2;
		else if (delimiter == '/' && (*cursor == '[' || *cursor == ']'))
			is_in_class = *cursor == '[';
	}
	return cursor;
}

/* Whether "/" after `previous` starts a regular expression instead of a division. */
static bool can_precede_regex(const struct js_token *previous)
{
	if (previous->is_word)
		return js_token_is(previous, "return") || js_token_is(previous, "case");
	return previous->text[previous->length - 1] == '{' || !strchr(")]}'\"`/", *previous->text);
}

static const char *skip_token(const char *cursor, const struct js_token *previous)
{
	static const char *const operators[] = {"...", "===", "=>", "?.", "=="};

	if (strchr("'\"`", *cursor) || (*cursor == '/' && previous && can_precede_regex(previous)))
		return skip_literal(cursor, *cursor);
	for (size_t i = 0; i < G_N_ELEMENTS(operators); i++)
		if (!strncmp(cursor, operators[i], strlen(operators[i])))
			return cursor + strlen(operators[i]);
	if (!js_is_identifier_part((uint8_t)*cursor))
		return cursor + 1;
	while (js_is_identifier_part((uint8_t)*cursor))
		cursor++;
	return cursor;
}

GArray *js_tokenize(const char *source)
{
	GArray *array = g_array_new(FALSE, FALSE, sizeof(struct js_token));
	g_autoptr(GQueue) open_brackets = g_queue_new();

	for (const char *start, *end = source; *(start = skip_space_and_comments(end));) {
		struct js_token *tokens = (void *)array->data;
		struct js_token token = {start, .partner = array->len,
					 .is_word = js_is_identifier_part((uint8_t)*start)};
		bool resumes_template = false;

		if (strchr(")]}", *start) && open_brackets->length) {
			token.partner = GPOINTER_TO_UINT(g_queue_pop_tail(open_brackets));
			tokens[token.partner].partner = array->len;
			resumes_template = tokens[token.partner].length > 1;
		}
		end = resumes_template
			      ? skip_literal(start, '`')
			      : skip_token(start, array->len ? &tokens[array->len - 1] : NULL);
		token.length = (uint32_t)(end - start);
		if (strchr("([{", *start) || (strchr("`}", *start) && end[-1] == '{'))
			g_queue_push_tail(open_brackets, GUINT_TO_POINTER(array->len));
		g_array_append_val(array, token);
	}
	return array;
}
