#include "scenario.h"

#include "report/advice.h"

#define CALLBACK "(anonymous:3:9)@3-5:4"
#define INNER_CALLBACK "(anonymous:4:9)@4-4:4"

static void assert_remedy(struct step_spec spec, const char *remedy, bool has_plan,
			  const char *advice_part)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	spec.ms = spec.ms ?: 80;
	ADD_TURNS(scenario, 4, 1, spec);
	const struct hotspot *hotspot = get_hotspot(analyze(scenario, 1), 0);
	g_autofree char *advice = advice_format(&scenario->result, hotspot);

	assert_string_equal(remedy_get_name(hotspot->remedy), remedy);
	assert_int_equal(hotspot->placement.plan.count > 0, has_plan);
	assert_string_equal(strstr(advice, advice_part) ? advice_part : advice, advice_part);
}

#define ASSERT_REMEDY(remedy, has_plan, advice_part, ...) \
	assert_remedy((struct step_spec){__VA_ARGS__}, remedy, has_plan, advice_part)

static void test_construction_is_reused(void **state)
{
	ASSERT_REMEDY("reuse", true, "in NumberFormat.", "price;#NumberFormat|price;#format|price");
	ASSERT_REMEDY("reuse", false, "in compile (schemas)",
		      "check;schemas/a.js#compile;schemas/a.js#parse");
	ASSERT_REMEDY("reuse", false, "in Client (sdk)",
		      "call;sdk/a.js#Client;sdk/a.js#loadModels");
	ASSERT_REMEDY(
		"reuse", false, "createSecureContext",
		"call;node:https#get;node:_tls_common#createSecureContext;!node::crypto::Add");
	ASSERT_REMEDY("reduce-input", false, "inside M (markup)", "read;markup/a.min.js#M");
	/* A constructor that parses its input, and one that a library calls for each row. */
	ASSERT_REMEDY("reduce-input", false, "inside Page (dom)",
		      "read;dom/a.js#Page;dom/a.js#parse");
	ASSERT_REMEDY("reduce-input", false, "inside find (orm)",
		      "read;orm/a.js#find;orm/a.js#Row");
}

static void test_schema_and_pattern_are_reused(void **state)
{
	ASSERT_REMEDY("reuse", false, "in object (types)",
		      "check;types/a.js#object;types/a.js#init|check;types/a.js#validate");
	ASSERT_REMEDY("reduce-input", false, "Give it less",
		      "check;types/a.js#validate;types/a.js#clone");
	ASSERT_REMEDY("reduce-input", false, "Give it less",
		      "read;dom/a.js#parse|read;dom/a.js#select");
	ASSERT_REMEDY("reuse", false, "in new RegExp",
		      "match;#RegExp /a/ (interpreted)|match;#RegExp /b/ "
		      "(interpreted)|match;#RegExp /c/ (interpreted)|"
		      "match;#RegExp /d/ (interpreted)|match;#RegExp /e/ (interpreted)");
	ASSERT_REMEDY("fix-pattern", false, "Fix the pattern",
		      "match;#RegExp /(a+)+/ (interpreted)");
	ASSERT_REMEDY("reuse", true, "builds an Intl object", "sortNames;#localeCompare");
}

static void test_repeated_scan_is_an_algorithm_to_fix(void **state)
{
	ASSERT_REMEDY("fix-algorithm", true, "quadratic",
		      "find@1-9:3;#map;" CALLBACK ";#findIndex;" INNER_CALLBACK);
	ASSERT_REMEDY("fix-algorithm", true, "quadratic",
		      "find@1-9:3;" CALLBACK ";" INNER_CALLBACK);
	ASSERT_REMEDY("fix-algorithm", true, "quadratic",
		      "group@1-9:3;#reduce;" CALLBACK ";!Builtins_CloneFastJSArray");
	ASSERT_REMEDY("fix-algorithm", true, "quadratic",
		      "receive;node:buffer#concat;!__memmove_avx");
	ASSERT_REMEDY("fix-algorithm", true, "quadratic",
		      "index@1-9:3;#reduce;" CALLBACK ";!Builtins_CreateDataProperty");
	/* One pass is linear. */
	ASSERT_REMEDY("worker", true, "Worker", "select@1-9:3;#filter;" CALLBACK);
}

static void test_no_plan_for_a_dependency_or_one_call(void **state)
{
	ASSERT_REMEDY("reduce-input", false, "inside render (views)", "views/a.js#render");
	ASSERT_REMEDY("reduce-input", false, "One call cannot yield", "save;#JSON.stringify");
	ASSERT_REMEDY("async-api", false, "Replace compareSync (hasher)",
		      "login;hasher/a.js#compareSync;hasher/a.js#mix");
}

static void test_dependency_advice_fits_its_kind(void **state)
{
	ASSERT_REMEDY("reduce-input", false, "Query plain rows",
		      "list;orm/a.js#find;orm/a.js#hydrateRow");
	ASSERT_REMEDY("reduce-input", false, "fewer series", "scrape;stats/a.js#formatMetrics");
	ASSERT_REMEDY("reduce-input", false, "Render less", "page;views/a.js#renderToString");
	/* Neither the application's names nor its callers are evidence. */
	ASSERT_REMEDY("reduce-input", false, "Give it less",
		      "views/a.js#renderToString;getMetrics;markup/a.js#convert");
}

static void assert_offers_worker(const char *worker_stack, bool expected)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 4, 1, {"hash", 80});
	add_thread(scenario, (struct thread_event){.is_worker = true});
	ADD_TURNS(scenario, 1, 1, {worker_stack, 5});
	const struct hotspot *hotspot = get_hotspot(analyze(scenario, 1), 0);
	g_autofree char *advice = advice_format(&scenario->result, hotspot);

	assert_int_equal(strstr(advice, "1 standing worker") != NULL, expected);
}

static void test_loader_worker_is_not_offered(void **state)
{
	assert_offers_worker("resize", true);
	assert_offers_worker("tsx/dist/esm.mjs#load", false);
}

static void test_own_computation_follows_the_verdict(void **state)
{
	ASSERT_REMEDY("worker", false, "computation inside next (hasher)",
		      "hasher/a.js#next;hasher/a.js#_encipher");
	ASSERT_REMEDY("worker", true, "move it to a Worker", "hash");
	ASSERT_REMEDY("yield", true, "split it into 3 slices", "hash", 20);
	ASSERT_REMEDY("none", false, "Inside the budget", "hash", 5);
}

static void test_cause_implies_the_remedy(void **state)
{
	ASSERT_REMEDY("fix-pattern", false, "Fix the pattern", "check;#RegExp /(a+)+/ (compiled)");
	ASSERT_REMEDY("async-api", false, "with fs.readFile:", "load;node:fs#readFileSync",
		      .syscall = "read");
	ASSERT_REMEDY("preload", false, "at start-up",
		      "export;node:internal/modules/cjs/loader#require");
	ASSERT_REMEDY("limit-concurrency", false, "Start fewer",
		      "scan;node:internal/child_process#spawn");
	ASSERT_REMEDY("tune-gc", false, "--max-old-space-size", "render", .is_in_gc = true);
	ASSERT_REMEDY("add-capacity", false, "add cores", "render", 1, .queued_ms = 80);
}

RUN_TESTS(cmocka_unit_test(test_construction_is_reused),
	  cmocka_unit_test(test_schema_and_pattern_are_reused),
	  cmocka_unit_test(test_repeated_scan_is_an_algorithm_to_fix),
	  cmocka_unit_test(test_no_plan_for_a_dependency_or_one_call),
	  cmocka_unit_test(test_dependency_advice_fits_its_kind),
	  cmocka_unit_test(test_loader_worker_is_not_offered),
	  cmocka_unit_test(test_own_computation_follows_the_verdict),
	  cmocka_unit_test(test_cause_implies_the_remedy))
