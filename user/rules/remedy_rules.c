#include "rules/remedy_rules.h"

#include <fnmatch.h>
#include <glib.h>

static const char *const remedy_names[REMEDY_COUNT] = {
	[REMEDY_NONE] = "none",
	[REMEDY_REUSE] = "reuse",
	[REMEDY_FIX_ALGORITHM] = "fix-algorithm",
	[REMEDY_REDUCE_INPUT] = "reduce-input",
	[REMEDY_FIX_PATTERN] = "fix-pattern",
	[REMEDY_ASYNC_API] = "async-api",
	[REMEDY_PRELOAD] = "preload",
	[REMEDY_YIELD] = "yield",
	[REMEDY_WORKER] = "worker",
	[REMEDY_LIMIT_CONCURRENCY] = "limit-concurrency",
	[REMEDY_TUNE_GC] = "tune-gc",
	[REMEDY_ADD_CAPACITY] = "add-capacity",
};

static const enum remedy remedies_by_cause[CAUSE_COUNT] = {
	[CAUSE_REGEX] = REMEDY_FIX_PATTERN,
	[CAUSE_GC] = REMEDY_TUNE_GC,
	[CAUSE_POOL_STARVED] = REMEDY_LIMIT_CONCURRENCY,
	[CAUSE_HOUSEKEEPING] = REMEDY_ADD_CAPACITY,
	[CAUSE_CPU_WAIT] = REMEDY_ADD_CAPACITY,
	[CAUSE_THROTTLED] = REMEDY_ADD_CAPACITY,
	[CAUSE_GIL] = REMEDY_WORKER,
};

enum code_kind {
	CODE_BUILTIN = 1 << 0,
	CODE_NATIVE = 1 << 1,
	CODE_STANDARD_LIBRARY = 1 << 2,
	CODE_PACKAGE = 1 << 3,
	CODE_MODULES = CODE_STANDARD_LIBRARY | CODE_PACKAGE,
};

/* Each pattern is a comma-separated list of extended globs, for a function's name without its
 * class. The application's own names are no evidence. */
/* clang-format off */
static const struct {
	unsigned kinds;
	const char *pattern;
	unsigned evidence;
} evidence_rules[] = {
	{CODE_MODULES, "compile*,_compile*", EVIDENCE_COMPILES},
	{CODE_MODULES, "@(create|build|make|load)*@(Schema|SecureContext|Key|default_context)", EVIDENCE_COMPILES},
	/* The last two construct an Intl object on each call. */
	{CODE_BUILTIN, "*Format,Collator,PluralRules,Segmenter,DisplayNames,RegExp,Function,toLocale*String,localeCompare", EVIDENCE_COMPILES},
	/* ICU builds a number formatter again for each of its first few values. */
	{CODE_NATIVE, "SSL_CTX_load_verify*,*NumberFormatterImpl::formatStatic*", EVIDENCE_COMPILES},
	/* A shorter name is a minifier's. */
	{CODE_MODULES, "[A-Z]??*,__init__", EVIDENCE_CONSTRUCTS},
	{CODE_BUILTIN | CODE_MODULES, "*[Pp]arse*,*[Dd]ecode*,*[Dd]eserialize*,*[Tt]okenize*,*feed*", EVIDENCE_PARSES},
	{CODE_PACKAGE, "?(_|safe)@([Pp]arse|validate)*", EVIDENCE_VALIDATES},
	{CODE_PACKAGE, "[A-Z]??*,init,create,clone,generate", EVIDENCE_INITIALIZES},
	/* V8 interprets a pattern once, and then compiles it. */
	{CODE_BUILTIN, "* (interpreted)", EVIDENCE_NEW_PATTERN},
	{CODE_PACKAGE, "*[Cc]ipher*,*[Cc]rypt*,*pbkdf*,*[Aa]rgon*", EVIDENCE_ENCRYPTS},

	{CODE_BUILTIN, "forEach,map,flatMap,reduce,reduceRight,from", EVIDENCE_ITERATES},
	{CODE_BUILTIN, "filter,find*,some,every,sort,toSorted", EVIDENCE_ITERATES | EVIDENCE_SCANS},
	{CODE_PACKAGE, "*Each*,*List*,*Iterable*,*array[A-Z]*", EVIDENCE_ITERATES},
	{CODE_BUILTIN | CODE_STANDARD_LIBRARY, "includes,indexOf,lastIndexOf,concat,shift,unshift,splice,assign", EVIDENCE_SCANS},
	{CODE_NATIVE, "*ArrayIncludes*,*ArrayIndexOf*,*CloneFastJSArray*,*CloneObjectIC*,*CopyDataProperties*,*Builtins_CreateDataProperty*,*GrowFast*,*IterableToList*", EVIDENCE_SCANS},
	{CODE_NATIVE, "list_contains,list_index*,list_concat,list_remove,list_count,__memmove_*,__memcpy_*", EVIDENCE_SCANS},
};

/* Libraries of one kind name their main operation alike. The first matching row applies. */
static const struct {
	const char *pattern;
	const char *advice;
} dependency_rules[] = {
	{"*@([Mm]etric|generate_latest)*", "Export fewer series: remove ids and raw paths from the labels."},
	{"*@([Hh]ydrat|$init|$__init|[cC]ompleteMany|bulkBuild|ToEntit|from_db|_instance)*", "Query plain rows (lean, raw or values) instead of model objects, and fewer at once."},
	{"*[Rr]ender@([A-Z_]*|)", "Render less at once: paginate long lists, stream in parts, or cache the output."},
	{"*@([Cc]loneDeep|[Dd]eepClone|deepcopy)*", "Copy only the parts that change, or share the value."},
	{"*@(_encoder|[Ss]erialize_*|to_representation)", "Return less at once, or skip it: serialize with a native encoder and return the bytes."},
};
/* clang-format on */

const char *remedy_get_name(enum remedy remedy)
{
	return remedy_names[remedy];
}

enum remedy remedy_rules_find_by_cause(enum cause cause)
{
	return remedies_by_cause[cause];
}

const char *remedy_rules_find_dependency_advice(const char *const *names)
{
	for (size_t i = 0; i < G_N_ELEMENTS(dependency_rules); i++)
		for (const char *const *name = names; *name; name++)
			if (!fnmatch(dependency_rules[i].pattern, *name, FNM_EXTMATCH))
				return dependency_rules[i].advice;
	return "Give it less at once: paginate, limit or stream the data, or cache the result.";
}

static unsigned get_code_kind(const struct function *function)
{
	if (function->origin == ORIGIN_APP)
		return 0;
	if (function->flags & FUNCTION_NATIVE)
		return CODE_NATIVE;
	if (function->origin == ORIGIN_LIBRARY)
		return CODE_PACKAGE;
	return function->file ? CODE_STANDARD_LIBRARY : CODE_BUILTIN;
}

/* fnmatch() takes quadratic time for `*@(a|b)*`, and linear time for each of `*a*` and `*b*`. */
static bool matches_any_glob(const char *name, const char *list)
{
	g_autofree char *copy = g_strdup(list);

	for (char *rest = copy; rest;)
		if (!fnmatch(strsep(&rest, ","), name, FNM_EXTMATCH))
			return true;
	return false;
}

unsigned remedy_rules_get_evidence(const struct function *function)
{
	const char *dot = strrchr(function->name, '.'), *name = dot ? dot + 1 : function->name;
	unsigned kind = get_code_kind(function), evidence = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(evidence_rules); i++)
		if (evidence_rules[i].kinds & kind &&
		    matches_any_glob(name, evidence_rules[i].pattern))
			evidence |= evidence_rules[i].evidence;
	return evidence;
}
