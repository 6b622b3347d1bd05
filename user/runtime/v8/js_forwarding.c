#include "runtime/v8/js_forwarding.h"

#include "runtime/v8/js_lexer.h"

enum { MAX_PARAMETER_COUNT = 32 };

struct js_function {
	const struct js_token *tokens;
	int token_count;
	int body_start;
	int parameters[MAX_PARAMETER_COUNT]; /* token indexes */
	int parameter_count;
	int rest_parameter; /* or -1 */
};

/* Returns an empty token for an index that is out of range. */
static const struct js_token *get_token(const struct js_function *function, int index)
{
	static const struct js_token empty = {""};

	return index >= 0 && index < function->token_count ? &function->tokens[index] : &empty;
}

static bool has_text(const struct js_function *function, int index, const char *text)
{
	return js_token_is(get_token(function, index), text);
}

static bool has_equal_text(const struct js_function *function, int first, int second)
{
	const struct js_token *a = get_token(function, first), *b = get_token(function, second);

	return a->length == b->length && !memcmp(a->text, b->text, a->length);
}

/* Returns the index of the "," or the bracket that ends the list element at `index`. */
static int find_element_end(const struct js_function *function, int index)
{
	while (index < function->token_count && !has_text(function, index, ",") &&
	       (int)function->tokens[index].partner >= index)
		index = (int)function->tokens[index].partner + 1;
	return index;
}

static void add_parameter(struct js_function *function, int index)
{
	if (function->parameter_count < MAX_PARAMETER_COUNT)
		function->parameters[function->parameter_count++] = index;
}

/* Returns false if the tokens do not start with a parameter list, as in a class's initializer. */
static bool parse_parameters(struct js_function *function)
{
	int start = has_text(function, 0, "async") && !has_text(function, 1, "=>");

	if (get_token(function, start)->is_word && has_text(function, start + 1, "=>")) {
		add_parameter(function, start);
		function->body_start = start + 2;
		return true;
	}
	if (!has_text(function, start, "("))
		return false;
	int end = (int)function->tokens[start].partner;

	for (int i = start + 1; i < end; i++) {
		if (has_text(function, i, "="))
			i = find_element_end(function, i);
		else if (function->tokens[i].is_word && !has_text(function, i + 1, ":"))
			add_parameter(function, i);
	}
	if (has_text(function, end - 2, "..."))
		function->rest_parameter = end - 1;
	function->body_start = end + 1;
	return end > start;
}

static bool is_member_access(const struct js_function *function, int index)
{
	return has_text(function, index, ".") || has_text(function, index, "?.");
}

/* Whether the token at `index` is a name that is not a property's. */
static bool is_variable(const struct js_function *function, int index)
{
	return get_token(function, index)->is_word && !is_member_access(function, index - 1) &&
	       !has_text(function, index - 1, "#");
}

static bool is_declaration_keyword(const struct js_function *function, int index)
{
	return has_text(function, index, "let") || has_text(function, index, "const") ||
	       has_text(function, index, "var") || has_text(function, index, "function");
}

/* Whether the bracket at `index` encloses names that are in scope after its partner. */
static bool opens_bindings(const struct js_function *function, int index)
{
	if (!has_text(function, index, "("))
		return is_declaration_keyword(function, index - 1);
	return has_text(function, index - 1, "for") ||
	       (has_text(function, index - 1, "catch") && is_variable(function, index - 1)) ||
	       (has_text(function, index - 1, "await") && has_text(function, index - 2, "for"));
}

/* Whether the word at `index` may be declared in an enclosing block. Minifiers reuse names. */
static bool may_be_shadowed(const struct js_function *function, int index)
{
	int bindings_start = index;

	for (int i = index - 1; i > function->body_start; i--) {
		int partner = (int)function->tokens[i].partner;

		if (partner < i && i < bindings_start) {
			bool is_pattern =
				has_text(function, i + 1, "=") && !has_text(function, i, ")");

			/* Any other pair of brackets is skipped with its contents. */
			if (is_pattern || opens_bindings(function, partner))
				bindings_start = partner;
			else
				i = partner;
		} else if (has_equal_text(function, i, index) &&
			   (i > bindings_start || is_declaration_keyword(function, i - 1) ||
			    (has_text(function, i - 1, ",") && has_text(function, i + 1, "=")))) {
			return true;
		}
	}
	return false;
}

static bool is_parameter(const struct js_function *function, int index)
{
	for (int i = 0; i < function->parameter_count; i++)
		if (has_equal_text(function, index, function->parameters[i]))
			return !may_be_shadowed(function, index);
	return false;
}

/* Whether the token at `index` is `arguments` or the rest parameter, and ends an argument. */
static bool is_argument_list(const struct js_function *function, int index)
{
	if (!has_text(function, index + 1, ")") && !has_text(function, index + 1, ","))
		return false;
	return has_text(function, index, "arguments") ||
	       (has_equal_text(function, index, function->rest_parameter) &&
		is_parameter(function, index));
}

/* `open` is the index of a call's "(". */
static bool spreads_argument_list(const struct js_function *function, int open)
{
	for (int i = open; i == open || has_text(function, i, ",");
	     i = find_element_end(function, i + 1))
		if (has_text(function, i + 1, "...") && is_argument_list(function, i + 2))
			return true;
	return false;
}

/* For `receiver`.call( and `receiver`.apply(. */
static bool is_forwarding_invocation(const struct js_function *function, int receiver, int open,
				     bool is_apply)
{
	int separator = find_element_end(function, open + 1);
	bool passes_this = has_text(function, open + 1, "this") && separator == open + 2;
	bool is_reflect = has_text(function, receiver, "Reflect");

	if (is_reflect && has_text(function, separator, ","))
		separator = find_element_end(function, separator + 1);
	bool passes_arguments = is_apply ? has_text(function, separator, ",") &&
						   is_argument_list(function, separator + 1)
					 : spreads_argument_list(function, open);

	if (!is_variable(function, receiver))
		return passes_this && passes_arguments;
	return passes_arguments || (!is_reflect && passes_this) || is_parameter(function, receiver);
}

/* `callee` is the index of the last token of the expression that is called. */
static bool is_forwarding_call(const struct js_function *function, int callee, int open)
{
	bool is_apply = has_text(function, callee, "apply");

	if (is_variable(function, callee))
		return !has_text(function, callee - 1, "new") &&
		       (spreads_argument_list(function, open) || is_parameter(function, callee));
	return (is_apply || has_text(function, callee, "call")) &&
	       is_forwarding_invocation(function, callee - 2, open, is_apply);
}

/* A function that is suspended on the call is at its `await`, or at the start of its statement. */
static void add_await_offsets(const struct js_function *function, const char *source, int callee,
			      GArray *offsets)
{
	int start = has_text(function, callee - 1, ".") ? callee - 2 : callee;

	if (!has_text(function, start - 1, "await"))
		return;
	for (int i = start - 1 - has_text(function, start - 2, "return"); i < start; i++)
		g_array_append_val(offsets,
				   (uint32_t){(uint32_t)(function->tokens[i].text - source)});
}

GArray *js_find_forwarding_calls(const char *source)
{
	g_autoptr(GArray) tokens = js_tokenize(source);
	struct js_function function = {(void *)tokens->data, (int)tokens->len,
				       .rest_parameter = -1};
	GArray *offsets = NULL;

	if (!parse_parameters(&function))
		return NULL;
	for (int i = function.body_start; i < function.token_count; i++) {
		bool is_optional = has_text(&function, i - 1, "?.");

		if (!has_text(&function, i, "(") ||
		    !is_forwarding_call(&function, i - 1 - is_optional, i))
			continue;
		/* V8 uses the identifier directly before "(", if there is one. */
		uint32_t offset = (uint32_t)(function.tokens[i - !is_optional].text - source);

		offsets = offsets ?: g_array_new(FALSE, FALSE, sizeof(uint32_t));
		add_await_offsets(&function, source, i - 1 - is_optional, offsets);
		g_array_append_val(offsets, offset);
	}
	return offsets;
}
