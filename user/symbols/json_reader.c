#include "symbols/json_reader.h"

#include <unistd.h>

enum { MAX_SCALAR_LENGTH = 64, REPLACEMENT_CHARACTER = 0xfffd };

/* Returns 0 at the end of the input. */
static char peek_byte(struct json_reader *reader)
{
	if (reader->has_failed)
		return 0;
	if (reader->cursor == reader->end) {
		size_t size = MIN(reader->unread_bytes, sizeof(reader->buffer));
		ssize_t byte_count = size ? read(reader->fd, reader->buffer, size) : 0;

		if (byte_count <= 0)
			return 0;
		reader->unread_bytes -= (size_t)byte_count;
		reader->cursor = reader->buffer;
		reader->end = reader->buffer + byte_count;
	}
	return *reader->cursor;
}

static char read_byte(struct json_reader *reader)
{
	char byte = peek_byte(reader);

	if (byte)
		reader->cursor++;
	else
		reader->has_failed = true;
	return byte;
}

static char peek_token(struct json_reader *reader)
{
	while (g_ascii_isspace(peek_byte(reader)))
		reader->cursor++;
	return peek_byte(reader);
}

static bool consume_token(struct json_reader *reader, char token)
{
	return peek_token(reader) == token && read_byte(reader);
}

void json_reader_skip_prefix(struct json_reader *reader)
{
	for (const char *mark = "\xef\xbb\xbf"; *mark && peek_byte(reader) == *mark; mark++)
		reader->cursor++;
	if (consume_token(reader, ')'))
		while (!strchr("\r\n", read_byte(reader)))
			continue;
}

/* Returns the UTF-16 code unit of the escape sequence whose backslash has been read. */
static gunichar read_escape(struct json_reader *reader)
{
	static const char letters[] = "\"\\/bfnrt", characters[] = "\"\\/\b\f\n\r\t";
	char letter = read_byte(reader);
	const char *known = strchr(letters, letter);
	gunichar unit = 0;

	if (known)
		return (gunichar)characters[known - letters];
	for (int i = 0; i < 4; i++) {
		int digit = g_ascii_xdigit_value(read_byte(reader));

		reader->has_failed |= letter != 'u' || digit < 0;
		unit = unit << 4 | (digit & 15);
	}
	return unit;
}

/* `high` is the preceding code unit if that was a high surrogate, which `value` ends with as
 * U+FFFD. Returns the next `high`. */
static gunichar append_code_unit(GString *value, gunichar unit, gunichar high)
{
	bool is_high = (unit & 0xfc00) == 0xd800, is_low = (unit & 0xfc00) == 0xdc00;

	if (high && is_low) {
		g_string_truncate(value, value->len - strlen("\ufffd"));
		g_string_append_unichar(value, 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)));
	} else {
		g_string_append_unichar(value,
					is_high || is_low || !unit ? REPLACEMENT_CHARACTER : unit);
	}
	return is_high ? unit : 0;
}

/* Reads from after the opening quote. `value` is NULL to skip the string. */
static void read_characters(struct json_reader *reader, GString *value)
{
	for (gunichar high = 0;;) {
		const char *run_end = reader->cursor;

		while (run_end < reader->end && *run_end != '"' && *run_end != '\\')
			run_end++;
		if (value && run_end > reader->cursor) {
			g_string_append_len(value, reader->cursor, run_end - reader->cursor);
			high = 0;
		}
		reader->cursor = run_end;
		char next = peek_byte(reader);

		if (next == '\\' && read_byte(reader)) {
			gunichar unit = read_escape(reader);

			high = value ? append_code_unit(value, unit, high) : 0;
		} else if (next == '"' || !next) {
			read_byte(reader);
			return;
		}
	}
}

/* Reads a number or a keyword. `text` gets its first MAX_SCALAR_LENGTH characters. */
static void read_scalar(struct json_reader *reader, char text[static MAX_SCALAR_LENGTH + 1])
{
	size_t length = 0;

	while (!strchr(" \t\r\n,:[]{}\"", peek_byte(reader))) {
		text[length] = read_byte(reader);
		length += length < MAX_SCALAR_LENGTH;
	}
	text[length] = '\0';
	reader->has_failed |= !length;
}

void json_reader_skip_value(struct json_reader *reader)
{
	char scalar[MAX_SCALAR_LENGTH + 1];
	size_t depth = 0;

	do {
		char token = peek_token(reader);

		if (consume_token(reader, '"')) {
			read_characters(reader, NULL);
		} else if (strchr(depth ? "[{]},:" : "[{", token)) {
			read_byte(reader);
			depth += token == '[' || token == '{';
			depth -= token == ']' || token == '}';
		} else {
			read_scalar(reader, scalar);
		}
	} while (depth && !reader->has_failed);
}

bool json_reader_enter(struct json_reader *reader, char bracket)
{
	if (consume_token(reader, bracket))
		return true;
	json_reader_skip_value(reader);
	return false;
}

bool json_reader_next_element(struct json_reader *reader)
{
	consume_token(reader, ',');
	return !consume_token(reader, ']') && !reader->has_failed;
}

bool json_reader_next_member(struct json_reader *reader, GString *key)
{
	consume_token(reader, ',');
	if (consume_token(reader, '}'))
		return false;
	if (!json_reader_read_string(reader, key) || !consume_token(reader, ':'))
		reader->has_failed = true;
	return !reader->has_failed;
}

bool json_reader_read_string(struct json_reader *reader, GString *value)
{
	g_string_truncate(value, 0);
	if (!json_reader_enter(reader, '"'))
		return false;
	read_characters(reader, value);
	return !reader->has_failed;
}

bool json_reader_read_index(struct json_reader *reader, uint32_t *value)
{
	char text[MAX_SCALAR_LENGTH + 1], *end;

	if (!g_ascii_isdigit(peek_token(reader))) {
		json_reader_skip_value(reader);
		return false;
	}
	read_scalar(reader, text);
	double number = g_ascii_strtod(text, &end);

	if (*end || number > INT32_MAX || number != (uint32_t)number)
		return false;
	*value = (uint32_t)number;
	return true;
}
