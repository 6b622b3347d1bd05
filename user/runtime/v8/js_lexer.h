/* Splits JavaScript into tokens, precisely enough to match brackets and to find calls. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct js_token {
	const char *text; /* not terminated */
	uint32_t length;
	uint32_t partner; /* the index of the matching bracket, or the token's own */
	bool is_word;	  /* an identifier, a keyword or a number */
};

/* Returns an array of struct js_token, without comments. A string, a regular expression and each
 * literal part of a template is one token. `source` is untrusted, and can end anywhere. */
GArray *js_tokenize(const char *source);

static inline bool js_token_is(const struct js_token *token, const char *text)
{
	return !strncmp(token->text, text, token->length) && !text[token->length];
}

static inline bool js_is_identifier_part(gunichar2 character)
{
	return character >= 128 || g_ascii_isalnum(character) || character == '_' ||
	       character == '$';
}
