#include "analysis/frame_table.h"

#include "rules/packages.h"
#include "util/string_util.h"

#define DISPATCH_FLAGS (FRAME_IS_ROUTER | FRAME_IS_TRAMPOLINE)
#define SCHEDULER_FLAGS (FRAME_RUNS_MICROTASKS | FRAME_RUNS_TIMERS)

struct frame_table {
	struct stack_table *stacks;
	char **app_globs, **ignored_globs; /* or NULL */
	GPtrArray *main_packages;
	GPtrArray *functions, *frames; /* indexed by id */
};

struct frame_table *frame_table_new(struct stack_table *stacks)
{
	struct frame_table *table = g_new(struct frame_table, 1);

	*table = (struct frame_table){.stacks = stacks,

				      .main_packages = g_ptr_array_new(),
				      .functions = g_ptr_array_new_with_free_func(g_free),
				      .frames = g_ptr_array_new_with_free_func(g_free)};
	return table;
}

void frame_table_free(struct frame_table *table)
{
	g_strfreev(table->app_globs);
	g_strfreev(table->ignored_globs);
	g_ptr_array_unref(table->main_packages);
	g_ptr_array_unref(table->functions);
	g_ptr_array_unref(table->frames);
	g_free(table);
}

void frame_table_set_globs(struct frame_table *table, const char *app_globs,
			   const char *ignored_globs)
{
	g_strfreev(table->app_globs);
	g_strfreev(table->ignored_globs);
	table->app_globs = app_globs ? g_strsplit(app_globs, ",", -1) : NULL;
	table->ignored_globs = ignored_globs ? g_strsplit(ignored_globs, ",", -1) : NULL;
}

void frame_table_add_main_package(struct frame_table *table, const char *package)
{
	const char *interned = stack_table_intern_text(table->stacks, package);

	if (!g_ptr_array_find(table->main_packages, interned, NULL))
		g_ptr_array_add(table->main_packages, (void *)interned);
}

static void **get_slot(GPtrArray *array, uint32_t id)
{
	if (id >= array->len)
		g_ptr_array_set_size(array, (int)id + 1);
	return &array->pdata[id];
}

/* A glob that selects a bundle selects its sources, except the packages that it bundles. */
static bool matches_location(char **globs, const struct function *function, bool is_in_package)
{
	return matches_path_globs(function->file, globs) ||
	       (!is_in_package && matches_path_globs(function->module, globs));
}

static enum origin select_origin(const struct frame_table *table, const struct function_info *info,
				 bool is_in_package)
{
	const struct function *function = info->function;
	bool is_standard_library =
		function->origin == ORIGIN_RUNTIME && !(function->flags & FUNCTION_NATIVE);

	if (info->annotation.flags & FRAME_IS_NATIVE_CALLBACK)
		return ORIGIN_RUNTIME;
	if (!table->app_globs || is_standard_library || function->flags & FUNCTION_ADDON)
		return function->origin;
	if (matches_location(table->app_globs, function, is_in_package))
		return ORIGIN_APP;
	return function->origin == ORIGIN_APP ? ORIGIN_LIBRARY : function->origin;
}

static bool is_ignored(const struct frame_table *table, const struct function *function)
{
	for (char **glob = table->ignored_globs; glob && *glob; glob++)
		if (matches_function_name(function->name, *glob) ||
		    g_pattern_match_simple(*glob, function->name))
			return true;
	return matches_path_globs(function->file, table->ignored_globs);
}

static bool is_anonymous(const struct function *function)
{
	static const char *const suffixes[] = {"<lambda>",   "<genexpr>", "<listcomp>",
					       "<dictcomp>", "<setcomp>", "{{closure}}"};

	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
		if (g_str_has_suffix(function->name, suffixes[i]))
			return true;
	return g_str_has_prefix(function->name, "(anonymous") || strstr(function->name, ".lambda$");
}

static const struct function_info *lookup_function(struct frame_table *table,
						   const struct function *function)
{
	void **slot = get_slot(table->functions, function->id);

	if (*slot)
		return *slot;
	g_autofree char *package = function->file ? package_find_name(function->file) : NULL;
	struct function_info info = {.function = function,
				     .annotation = frame_rules_annotate(table->stacks, function),
				     .evidence = remedy_rules_get_evidence(function),
				     .is_ignored = is_ignored(table, function),
				     .is_anonymous = is_anonymous(function)};

	info.origin = select_origin(table, &info, package);
	if (info.origin == ORIGIN_LIBRARY)
		info.package = stack_table_intern_text(table->stacks, package);
	for (guint i = 0; info.package && !table->app_globs && i < table->main_packages->len; i++)
		info.is_in_main_package |=
			package_belongs_to(info.package, table->main_packages->pdata[i]);
	return *slot = g_memdup2(&info, sizeof(info));
}

/* The outermost call below user code is the one that the programmer wrote, so it takes priority. */
static struct frame_annotation extend_annotation(const struct frame_info *caller,
						 const struct function_info *function)
{
	struct frame_annotation outer = frame_get_annotation(caller), inner = function->annotation;

	if (is_user_code(function) && !(inner.flags & FRAME_IS_OPAQUE)) {
		/* A replacer, a reviver and toJSON are part of the call that invokes them. The
		 * application code that a dependency runs from there, such as a component, is not.
		 */
		if (outer.cause == CAUSE_JSON &&
		    !(function->origin == ORIGIN_APP && caller->function->origin == ORIGIN_LIBRARY))
			return (struct frame_annotation){CAUSE_JSON, .call = outer.call};
		return (struct frame_annotation){0};
	}
	/* An addon's or a cipher's locks are its own, whatever part of the runtime called it. */
	if (inner.cause || inner.flags & FRAME_IS_OPAQUE)
		outer.flags &= ~FRAME_SHARES_LOCKS;
	outer.flags |= inner.flags;
	if (outer.cause && inner.cause && outer.cause != inner.cause)
		return outer;
	return (struct frame_annotation){
		outer.cause ?: inner.cause, outer.flags, outer.call ?: inner.call,
		outer.async_alternative ?: inner.async_alternative, outer.task ?: inner.task};
}

/* Returns the nearest caller of `frame` that runs the same function, or NULL. */
static const struct frame_info *find_outer_call(const struct frame_info *frame)
{
	const struct frame_info *caller = frame->caller;

	while (caller && caller->function != frame->function)
		caller = caller->caller;
	return caller;
}

/* The line being executed is a lower bound on an unknown `end_line`. */
static bool encloses_function(const struct frame_info *frame, const struct function *inner)
{
	const struct function *outer = frame->function->function;

	return outer->file == inner->file && outer->line && outer->line <= inner->line &&
	       inner->line <= MAX(outer->end_line, frame->stack->line);
}

/* Lines cannot separate functions on one line, but a frame that calls its parameter, or a router's
 * caller, is not calling its own closure. */
static const struct function_info *find_owner(const struct frame_info *frame)
{
	const struct function_info *function = frame->function;
	const struct frame_info *caller = function->is_anonymous ? frame->caller : NULL;

	for (; caller && !(caller->function->annotation.flags & FRAME_IS_ROUTER);
	     caller = caller->caller)
		if (caller->function != function && !caller->stack->is_forwarding &&
		    encloses_function(caller, function->function) &&
		    !g_str_equal(caller->function->function->name, "(top level)"))
			return caller->owner;
	return function;
}

/* Returns the candidates among the callers of `frame` that do more than dispatch to it. */
static const struct frame_info *find_outer_candidates(const struct frame_info *frame,
						      const struct frame_info *outer_call)
{
	const struct frame_info *caller = frame->caller;
	uint32_t flags = frame->function->annotation.flags;

	if (!caller || flags & FRAME_IS_ROUTER)
		return NULL;
	const struct frame_info *user_frame = caller->user_frame;
	bool is_called_by_app = user_frame && user_frame->function->origin == ORIGIN_APP;

	/* A library calls the application, which reenters it: middleware that calls next(). */
	if (outer_call && is_called_by_app && frame->function->origin == ORIGIN_LIBRARY)
		return outer_call->candidate;
	if (is_called_by_app && caller->candidate == user_frame &&
	    (flags & FRAME_IS_TRAMPOLINE || user_frame->stack->is_forwarding))
		return user_frame->next_candidate;
	return caller->candidate;
}

static uint8_t select_tiers(const struct frame_info *frame)
{
	const struct function_info *function = frame->function;
	const struct frame_info *outer = frame->next_candidate;

	if (function->is_ignored || frame->owner->is_ignored || is_system_code(function) ||
	    function->annotation.flags & (DISPATCH_FLAGS | SCHEDULER_FLAGS))
		return 0;
	/* A callback that loads a module answers for whatever the module does as it loads. */
	if (frame->stack_flags & FRAME_IS_LOADER && !frame->has_loader_root)
		return 0;
	if (function->origin == ORIGIN_APP)
		return TIER_APP;
	if (function->origin == ORIGIN_RUNTIME)
		return outer ? 0 : TIER_RUNTIME_ENTRY;
	bool is_entry = !outer || outer->function->origin != ORIGIN_LIBRARY ||
			outer->function->package != function->package;

	return (is_entry ? TIER_PACKAGE_ENTRY : 0) |
	       (function->is_in_main_package ? TIER_MAIN_PACKAGE : 0);
}

/* A suspended function can be a culprit, but says nothing about what the thread is doing. That of a
 * package is no entry to the work either: the frames on the real stack have a nearer one. */
static void init_async_frame(struct frame_info *frame, const struct frame_info *caller)
{
	frame->stack_flags = caller->stack_flags;
	frame->has_loader_root = caller->has_loader_root;
	frame->user_frame = caller->user_frame;
	frame->root = caller->root;
	frame->annotation = caller->annotation;
	frame->next_candidate =
		frame->function->annotation.flags & FRAME_IS_ROUTER ? NULL : caller->candidate;
	if (!frame->stack->is_forwarding)
		frame->tiers = select_tiers(frame) & (TIER_APP | TIER_MAIN_PACKAGE);
}

static void init_running_frame(struct frame_info *frame, const struct frame_info *caller,
			       const struct frame_info *outer_call)
{
	const struct function_info *function = frame->function;

	frame->stack_flags = caller->stack_flags | function->annotation.flags;
	frame->has_loader_root =
		caller->user_frame ? caller->has_loader_root : frame->stack_flags & FRAME_IS_LOADER;
	frame->is_off_loop =
		!(function->annotation.flags & FRAME_ENTERS_LOOP) &&
		(caller->is_off_loop || function->annotation.flags & FRAME_LEAVES_LOOP);
	frame->user_frame = is_user_code(function) ? frame : caller->user_frame;
	frame->root = caller->root || is_system_code(function) ? caller->root : function;
	frame->annotation = extend_annotation(frame->caller, function);
	frame->next_candidate = find_outer_candidates(frame, outer_call);
	frame->tiers = select_tiers(frame);
}

static void init_frame(struct frame_info *frame)
{
	const struct frame_info *caller = frame->caller ?: &(struct frame_info){0};
	const struct frame_info *outer_call = find_outer_call(frame);

	frame->depth = caller->depth + 1;
	frame->is_recursive = outer_call;
	frame->owner = find_owner(frame);
	if (frame->stack->is_async)
		init_async_frame(frame, caller);
	else
		init_running_frame(frame, caller, outer_call);
	frame->candidate = frame->tiers ? frame : frame->next_candidate;
}

const struct frame_info *frame_table_lookup(struct frame_table *table, const struct stack *stack)
{
	if (!stack)
		return NULL;
	struct frame_info *frame = *get_slot(table->frames, stack->id);

	if (frame)
		return frame;
	frame = g_new0(struct frame_info, 1);
	frame->stack = stack;
	frame->function = lookup_function(table, stack->function);
	frame->caller = frame_table_lookup(table, stack->caller);
	init_frame(frame);
	return *get_slot(table->frames, stack->id) = frame;
}

const struct frame_info *frame_find_candidate(const struct frame_info *leaf,
					      const struct function_info *function)
{
	const struct frame_info *frame = leaf && function ? leaf->candidate : NULL;

	while (frame && frame->owner != function)
		frame = frame->next_candidate;
	return frame;
}
