#include "runtime/v8/js_forwarding.h"

#include "unit.h"

/* In `marked`, "@" precedes the position of each forwarding call. */
static void assert_marked_calls(const char *marked)
{
	g_auto(GStrv) parts = g_strsplit(marked, "@", -1);
	g_autofree char *source = g_strjoinv("", parts);
	g_autoptr(GArray) offsets = js_find_forwarding_calls(source);
	g_autoptr(GString) actual = g_string_new(source);

	for (guint i = offsets ? offsets->len : 0; i--;)
		g_string_insert_c(actual, g_array_index(offsets, uint32_t, i), '@');
	assert_string_equal(actual->str, marked);
}

static void test_calls_to_parameters(void **state)
{
	assert_marked_calls("(req, res, next) { check(req); res.json(1); return @next(); }");
	assert_marked_calls("async (a, /* b, */ done) => { b(); @await @done (a); done?.@(); }");
	assert_marked_calls("async fn => @fn(work())");
	assert_marked_calls("fn => other.fn() + this.#fn() + new fn()");
	assert_marked_calls("({ key: fn, next }, [first], x = f(g), y) { key(); @fn(); @next(); "
			    "@first(); f(); g(); @y(); }");
	assert_marked_calls("(fn) { fn.@call(null, 1); fn.@apply(null, xs); fn.bind(this); }");
	assert_marked_calls("class A { x = f(); }");
}

static void test_forwarded_arguments(void **state)
{
	assert_marked_calls("() { original.@apply(this, arguments); original.@call(this, 1); }");
	assert_marked_calls("() { this.original.@apply(this, arguments); f.@apply(o, arguments) }");
	assert_marked_calls("(a, ...args) { @fn(...args); @fn(g(a, 1), ...args); fn(...a); }");
	assert_marked_calls("(...args) { Reflect.@apply(fn, this, args); fn.@call(o, ...args); }");
	assert_marked_calls("(...items) { list.push(...items); fn(...items.map(f)); fn(items); }");
	assert_marked_calls("(xs) { Math.max.apply(null, xs); Math.max.apply(null, arguments); }");
	assert_marked_calls(
		"(xs) { [].push.apply(this, xs); sort.call(this.rows); f.call(o, xs); }");
}

static void test_shadowed_parameters_in_minified_code(void **state)
{
	assert_marked_calls("(e,t){if(t){let e=f();e()}@e()}");
	assert_marked_calls("(e,t){if(t){const n=1,e=f();e()}else @e()}");
	assert_marked_calls("(e,t){if(t){let{a:e}=t;e()}@t()}");
	assert_marked_calls("(e,t){@e();for(let e of t)e()}");
	assert_marked_calls("(e,t){try{@e()}catch(e){e()}}");
	assert_marked_calls("(e,t){t.on(function(e){let t=1}).catch(e),@e(),@t()}");
}

static void test_literals_and_comments_are_not_code(void **state)
{
	assert_marked_calls("(f) { 'f()'; \"\\\"f()\"; /[/'(]f()/.test(a / b); // f()\n @f(); }");
	assert_marked_calls("(f) { `f() ${@f({})} ' ${`${@f()}`} f()`; @f(); }");
}

static void test_random_input_gives_offsets_inside_it(void **state)
{
	static const char *const pieces[] = {
		"(", ")", "{", "}", "[",   "]",	   "`",	 "${", "'",  "/",	"*",   "\\",
		",", "=", ".", "f", "...", "let ", "f(", "?.", "=>", ".apply(", "this"};

	for (int round = 0; round < 10 * ROUNDS; round++) {
		g_autoptr(GString) source = g_string_new(round % 2 ? "(...f){" : "");

		for (int left = g_random_int_range(0, 30); left; left--)
			g_string_append(source,
					pieces[g_random_int_range(0, G_N_ELEMENTS(pieces))]);
		g_autoptr(GArray) offsets = js_find_forwarding_calls(source->str);

		for (guint i = 0; offsets && i < offsets->len; i++)
			assert_in_range(g_array_index(offsets, uint32_t, i), 1, source->len - 1);
	}
}

RUN_TESTS(cmocka_unit_test(test_calls_to_parameters), cmocka_unit_test(test_forwarded_arguments),
	  cmocka_unit_test(test_shadowed_parameters_in_minified_code),
	  cmocka_unit_test(test_literals_and_comments_are_not_code),
	  cmocka_unit_test(test_random_input_gives_offsets_inside_it))
