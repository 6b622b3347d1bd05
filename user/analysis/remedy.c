#include "analysis/remedy.h"

#include "analysis/parameters.h"

/* Returns the frame of a stack that is evidence for one remedy, or NULL. `top` is the culprit's. */
typedef const struct frame_info *evidence_finder(const struct frame_info *leaf,
						 const struct frame_info *top);

/* Whether the application, or the culprit, makes this call itself. */
static bool is_direct_call(const struct frame_info *frame, const struct frame_info *top)
{
	const struct frame_info *caller = frame->caller;

	while (caller && is_system_code(caller->function))
		caller = caller->caller;

	return caller && (caller->function->origin == ORIGIN_APP ||
			  (caller == top && caller->function->is_in_main_package));
}

/* Takes the outermost compiler, which is the call that the user can move, or else a constructor. */
static const struct frame_info *find_construction(const struct frame_info *leaf,
						  const struct frame_info *top)
{
	const struct frame_info *found = NULL;
	unsigned below = 0;

	for (const struct frame_info *frame = leaf; frame != top->caller; frame = frame->caller) {
		unsigned evidence = frame->function->evidence;

		if (evidence & EVIDENCE_COMPILES ||
		    (evidence & EVIDENCE_CONSTRUCTS && !found && !(below & EVIDENCE_PARSES) &&
		     is_direct_call(frame, top)))
			found = frame;
		below |= evidence;
	}
	return found;
}

/* The optimizer inlines an iterating builtin, and leaves its callback directly below the caller. */
static bool is_inlined_callback(const struct frame_info *frame)
{
	return frame->owner != frame->function && frame->caller->owner == frame->owner;
}

static bool is_iteration(const struct frame_info *frame)
{
	return frame->function->evidence & EVIDENCE_ITERATES || is_inlined_callback(frame);
}

/* A search or copy that the application calls, and that is the last thing on the stack. One without
 * a callback takes this long only if it is repeated; one with a callback needs an outer iteration.
 */
static const struct frame_info *find_repeated_scan(const struct frame_info *leaf,
						   const struct frame_info *top)
{
	const struct frame_info *scan = NULL, *frame = leaf;

	for (; frame != top->caller && !is_user_code(frame->function); frame = frame->caller)
		if (frame->function->evidence & EVIDENCE_SCANS)
			scan = frame;
		else if (!is_system_code(frame->function))
			scan = NULL;
	if (frame == top->caller ||
	    (frame->function->origin != ORIGIN_APP && frame->owner != top->owner))
		return NULL;
	if (scan && !is_iteration(scan))
		return scan;
	if (!scan && is_inlined_callback(frame))
		scan = frame;
	else if (!scan && frame->caller && frame->caller->function->evidence & EVIDENCE_SCANS)
		scan = frame->caller;
	for (frame = scan ? scan->caller : NULL; frame; frame = frame->caller)
		if (is_iteration(frame))
			return scan;
	return NULL;
}

static const struct frame_info *find_dependency(const struct frame_info *leaf,
						const struct frame_info *top)
{
	const struct frame_info *entry = NULL;

	for (const struct frame_info *frame = leaf->user_frame;
	     frame && frame->depth >= top->depth && frame->function->origin == ORIGIN_LIBRARY &&
	     !(frame->function->is_in_main_package && frame->owner == top->owner);
	     frame = frame->caller ? frame->caller->user_frame : NULL)
		entry = frame;
	return entry;
}

static const struct frame_info *find_evidence(const struct frame_info *leaf,
					      const struct frame_info *top, enum evidence evidence)
{
	while (leaf != top->caller && !(leaf->function->evidence & evidence))
		leaf = leaf->caller;
	return leaf == top->caller ? NULL : leaf;
}

static const struct frame_info *find_cipher(const struct frame_info *leaf,
					    const struct frame_info *top)
{
	return find_evidence(leaf, top, EVIDENCE_ENCRYPTS);
}

static const struct frame_info *find_new_pattern(const struct frame_info *leaf,
						 const struct frame_info *top)
{
	return find_evidence(leaf, top, EVIDENCE_NEW_PATTERN);
}

static const struct frame_info *find_validation(const struct frame_info *leaf,
						const struct frame_info *top)
{
	const struct frame_info *entry = find_dependency(leaf, top);

	return entry && entry->function->evidence & EVIDENCE_VALIDATES ? entry : NULL;
}

/* A call from the application that makes objects, and neither parses nor validates. */
static const struct frame_info *find_initialization(const struct frame_info *leaf,
						    const struct frame_info *top)
{
	const struct frame_info *entry = find_dependency(leaf, top);

	return entry && is_direct_call(entry, top) &&
			       find_evidence(leaf, entry, EVIDENCE_INITIALIZES) &&
			       !find_evidence(leaf, entry, EVIDENCE_VALIDATES | EVIDENCE_PARSES)
		       ? entry
		       : NULL;
}

struct evidence_total {
	const struct frame_info *frame; /* of the function with the most time, or NULL */
	uint64_t ns;
};

static struct evidence_total sum_evidence(const struct hotspot *hotspot, struct profile profile,
					  struct function_weight_table *scratch,
					  evidence_finder *find)
{
	struct evidence_total total = {0};
	uint64_t longest_ns = 0;

	function_weights_reset(scratch);
	for (guint i = 0; i < profile.count; i++) {
		const struct stack_duration *duration = &profile.durations[i];
		const struct frame_info *top =
			frame_find_candidate(duration->leaf, hotspot->culprit);
		const struct frame_info *frame = top ? find(duration->leaf, top) : NULL;

		if (!frame)
			continue;
		total.ns += duration->ns;
		function_weights_add(scratch, frame->function, frame, duration);
		/* The user knows a native function only if no script function stands for it. */
		uint64_t ns =
			is_system_code(frame->function)
				? 1
				: function_weights_find(scratch, frame->function)->inclusive_ns + 1;

		if (ns > longest_ns) {
			longest_ns = ns;
			total.frame = frame;
		}
	}
	return total;
}

/* Many patterns that each run once or twice are being built, whereas one long match is one pattern.
 */
static const struct frame_info *find_built_pattern(const struct hotspot *hotspot,
						   struct profile profile,
						   struct function_weight_table *scratch)
{
	struct evidence_total patterns = sum_evidence(hotspot, profile, scratch, find_new_pattern);

	if (!patterns.frame || !is_significant(patterns.ns, profile_sum_ns(profile)))
		return NULL;
	uint64_t longest_ns =
		function_weights_find(scratch, patterns.frame->function)->inclusive_ns;

	return is_significant(longest_ns, patterns.ns) ? NULL : patterns.frame;
}

/* The objects that the application has a validator's package make are a schema. */
static const struct frame_info *find_built_schema(const struct hotspot *hotspot,
						  struct profile profile,
						  struct function_weight_table *scratch)
{
	struct evidence_total validation = sum_evidence(hotspot, profile, scratch, find_validation);
	struct evidence_total schema = sum_evidence(hotspot, profile, scratch, find_initialization);

	if (!validation.frame || !schema.frame ||
	    !is_significant(schema.ns, profile_sum_ns(profile)))
		return NULL;
	return schema.frame->function->package == validation.frame->function->package ? schema.frame
										      : NULL;
}

/* Returns the call that builds something reusable on each run, or NULL. */
static const struct frame_info *find_reusable(const struct hotspot *hotspot, struct profile profile,
					      struct function_weight_table *scratch)
{
	struct evidence_total construction =
		sum_evidence(hotspot, profile, scratch, find_construction);

	if (cause_has_flag(hotspot->cause, CAUSE_IS_WAIT))
		return NULL;
	if (is_significant(construction.ns, profile_sum_ns(profile)))
		return construction.frame;
	return find_built_pattern(hotspot, profile, scratch)
		       ?: find_built_schema(hotspot, profile, scratch);
}

/* A call that cannot be sliced has an asynchronous form, or else needs another thread. */
static enum remedy select_for_call(const struct hotspot *hotspot)
{
	struct frame_annotation annotation = frame_get_annotation(hotspot->example.duration.leaf);

	if (annotation.async_alternative ||
	    (hotspot->cause == CAUSE_SLEEP && !hotspot->job.is_opaque_call))
		return REMEDY_ASYNC_API;
	if (hotspot->cause == CAUSE_CHILD_PROCESS && annotation.call)
		return REMEDY_LIMIT_CONCURRENCY;
	if (hotspot->cause == CAUSE_SYNC_IO && hotspot->example.duration.call &&
	    !hotspot->example.duration.call->syscall)
		return REMEDY_ADD_CAPACITY;
	return hotspot->cause == CAUSE_SYNC_IO ? REMEDY_ASYNC_API : REMEDY_WORKER;
}

static enum remedy select_for_dependency(const struct hotspot *hotspot, struct profile profile,
					 struct function_weight_table *scratch)
{
	const struct frame_info *entry = hotspot->remedy_frame;

	if (entry && g_str_has_suffix(entry->function->function->name, "Sync"))
		return REMEDY_ASYNC_API;
	if (is_majority(sum_evidence(hotspot, profile, scratch, find_cipher).ns,
			profile_sum_ns(profile)))
		return REMEDY_WORKER;
	return REMEDY_REDUCE_INPUT;
}

/* The evidence is the packages' functions at or below the culprit that have a significant share. */
static const char *select_dependency_advice(const struct hotspot *hotspot)
{
	const GArray *lists[] = {hotspot->hot_path, hotspot->callees};
	const struct frame_info *culprit = hotspot->example.frame;
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		for (guint j = 0; j < lists[i]->len; j++) {
			const struct frame_share *share =
				&g_array_index(lists[i], struct frame_share, j);

			if (share->frame->function->package &&
			    share->share >= parameters.significant_share &&
			    (!culprit || lists[i] == hotspot->callees ||
			     share->frame->depth >= culprit->depth))
				g_ptr_array_add(names,
						(void *)share->frame->function->function->name);
		}
	}
	g_ptr_array_add(names, NULL);
	return remedy_rules_find_dependency_advice((const char *const *)names->pdata);
}

static enum remedy select_by_stacks(struct hotspot *hotspot, struct profile profile,
				    struct function_weight_table *scratch)
{
	uint64_t total_ns = profile_sum_ns(profile);
	struct evidence_total scan = sum_evidence(hotspot, profile, scratch, find_repeated_scan);
	struct evidence_total dependency = sum_evidence(hotspot, profile, scratch, find_dependency);

	hotspot->is_in_dependency = hotspot->package || is_majority(dependency.ns, total_ns);
	if (hotspot->is_in_dependency)
		hotspot->dependency_advice = select_dependency_advice(hotspot);
	hotspot->remedy_frame = find_reusable(hotspot, profile, scratch);
	if (hotspot->remedy_frame)
		return REMEDY_REUSE;
	if (hotspot->placement.reason == REASON_INDIVISIBLE)
		return select_for_call(hotspot);
	if (hotspot->placement.reason == REASON_COPY_COSTS)
		return REMEDY_REDUCE_INPUT;
	if (hotspot->is_in_dependency &&
	    (hotspot->package || !cause_has_flag(hotspot->cause, CAUSE_IS_CHAIN))) {
		hotspot->remedy_frame = dependency.frame;
		return select_for_dependency(hotspot, profile, scratch);
	}
	if (is_significant(scan.ns, total_ns)) {
		hotspot->remedy_frame = scan.frame;
		return REMEDY_FIX_ALGORITHM;
	}
	return hotspot->placement.verdict == VERDICT_OFFLOAD ? REMEDY_WORKER : REMEDY_YIELD;
}

void remedy_select(struct hotspot *hotspot, struct profile profile,
		   struct function_weight_table *scratch)
{
	const struct blocking_call *call = hotspot->example.duration.call;
	struct placement *placement = &hotspot->placement;

	if (placement->is_within_budget || placement->reason == REASON_SHORT ||
	    hotspot->cause == CAUSE_UNKNOWN || (call && call->reason == WAIT_FD_TABLE))
		return;
	hotspot->remedy = remedy_rules_find_by_cause(hotspot->cause);
	if (hotspot->remedy &&
	    !(hotspot->cause == CAUSE_REGEX && find_built_pattern(hotspot, profile, scratch)))
		return;
	hotspot->remedy = hotspot->flags & FRAME_IS_LOADER
				  ? REMEDY_PRELOAD
				  : select_by_stacks(hotspot, profile, scratch);
	/* The application can yield between the steps of its own chain, whatever they call. */
	if (hotspot->package || placement->reason == REASON_COPY_COSTS ||
	    (hotspot->is_in_dependency && !cause_has_flag(hotspot->cause, CAUSE_IS_CHAIN)))
		placement->plan = (struct slice_plan){0};
}
