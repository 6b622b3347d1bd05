/* A streaming JSON reader. Unlike jansson, it can skip a value without storing it, and it accepts
 * lone surrogates, as JSON.parse() does. After a syntax error, every call reads nothing. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { JSON_BUFFER_BYTES = 64 << 10 };

/* Set either `cursor` and `end` to text in memory, or `fd` and `unread_bytes`. */
struct json_reader {
	const char *cursor, *end;
	int fd;
	size_t unread_bytes;
	bool has_failed;
	char buffer[JSON_BUFFER_BYTES];
};

/* Skips what can precede a top-level object: a byte order mark, or a line that starts with )]}' */
void json_reader_skip_prefix(struct json_reader *reader);

/* If the next value starts with `bracket`, enters it. Otherwise skips it, and returns false. */
bool json_reader_enter(struct json_reader *reader, char bracket);
/* These move to the next value of the innermost array or object, or leave it and return false. */
bool json_reader_next_element(struct json_reader *reader);
bool json_reader_next_member(struct json_reader *reader, GString *key);

/* These skip a value of another type, and return false. */
bool json_reader_read_string(struct json_reader *reader, GString *value);
bool json_reader_read_index(struct json_reader *reader, uint32_t *value); /* 0 to INT32_MAX */

void json_reader_skip_value(struct json_reader *reader);
