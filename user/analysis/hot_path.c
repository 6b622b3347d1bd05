#include "analysis/hot_path.h"

#include "analysis/parameters.h"

enum { MAX_CALLEE_COUNT = 5 };

struct callee_search {
	struct function_weight_table *scratch;
	struct profile profile;
	const struct function_info *culprit;
	const struct function_info
		*root; /* the culprit's outermost caller, if other roots count too */
};

static struct frame_share make_share(const struct function_weight *weight, uint64_t total_ns)
{
	return (struct frame_share){weight->frame, compute_ratio(weight->inclusive_ns, total_ns),
				    weight->depth_sum / (double)MAX(weight->inclusive_ns, 1)};
}

static int compare_by_depth(const void *first, const void *second)
{
	const struct frame_share *a = first, *b = second;

	return (a->depth > b->depth) - (a->depth < b->depth);
}

static int compare_by_share(const void *first, const void *second)
{
	const struct frame_share *a = first, *b = second;

	return (a->share < b->share) - (a->share > b->share) ?: compare_by_depth(a, b);
}

/* Returns the outermost frame of `function` in the stack, or NULL. */
static const struct frame_info *find_outermost(const struct frame_info *frame,
					       const struct function_info *function)
{
	while (frame && (frame->function != function || frame->is_recursive))
		frame = frame->caller;
	return frame;
}

GArray *hot_path_find(struct function_weight_table *scratch, struct profile profile)
{
	GArray *path = g_array_new(FALSE, FALSE, sizeof(struct frame_share));
	uint64_t total_ns = profile_sum_ns(profile);

	function_weights_reset(scratch);
	for (guint i = 0; i < profile.count; i++) {
		const struct frame_info *frame = profile.durations[i].leaf;

		/* The interpreter's native frames matter only at the leaf. */
		for (bool is_at_leaf = true; frame; frame = frame->caller) {
			is_at_leaf &= is_system_code(frame->function);
			if (!frame->is_recursive &&
			    (is_at_leaf || !is_system_code(frame->function)))
				function_weights_add(scratch, frame->function, frame,
						     &profile.durations[i]);
		}
	}
	for (guint i = 0; i < scratch->weights->len; i++) {
		const struct function_weight *weight = function_weights_get(scratch, i);

		if (weight->inclusive_ns >= total_ns - total_ns / 2)
			g_array_append_vals(
				path, (struct frame_share[]){make_share(weight, total_ns)}, 1);
	}
	g_array_sort(path, compare_by_depth);
	return path;
}

/* Whether `frame` is called by the culprit itself, or by code of another package or origin. */
static bool is_entry(const struct frame_info *frame, const struct frame_info *leaf,
		     const struct function_info *culprit)
{
	const struct function_info *function = frame->function;
	const struct frame_info *user_frame = frame->caller->user_frame;

	if (frame->stack->is_async)
		return false;
	/* No call leads to a function that has been resumed. Those that it makes are the entries.
	 */
	if (frame->caller->stack->is_async)
		return is_user_code(function) && !function->is_anonymous &&
		       frame == leaf->user_frame;
	if (user_frame && user_frame->caller && user_frame->caller->stack->is_async &&
	    is_user_code(function))
		return !function->is_anonymous && frame->owner != culprit;
	if (!user_frame ||
	    (function->is_anonymous && function->package == user_frame->function->package))
		return false;
	if (!is_user_code(function)) {
		const struct frame_info *caller = frame->caller;

		/* A builtin's native frames are its implementation. */
		if (is_system_code(function))
			return caller == user_frame &&
			       caller->function->function->flags & FUNCTION_NATIVE;
		while (is_system_code(caller->function))
			caller = caller->caller;
		return caller == user_frame;
	}
	return frame->owner != culprit &&
	       (user_frame->owner == culprit || user_frame->function->origin != function->origin ||
		user_frame->function->package != function->package);
}

/* Returns the outermost frame of user code that does more than dispatch, or NULL. */
static const struct frame_info *find_root(const struct frame_info *leaf)
{
	const struct frame_info *root = NULL, *frame = leaf ? leaf->candidate : NULL;

	for (; frame; frame = frame->next_candidate)
		if (is_user_code(frame->function) && !frame->stack->is_async)
			root = frame;
	return root;
}

/* A builtin such as map() explains nothing of the time that its callback takes. */
static bool runs_callback(const struct frame_info *frame, const struct frame_info *leaf)
{
	return !is_user_code(frame->function) && !frame->function->annotation.cause &&
	       leaf->user_frame && leaf->user_frame->depth > frame->depth;
}

/* Returns the frame below which a stack's calls explain the hotspot's time, or NULL. Asynchronous
 * work in packages has several roots, and no stack shows the caller that they share. */
static const struct frame_info *find_top(const struct callee_search *search,
					 const struct frame_info *leaf)
{
	const struct frame_info *top = find_outermost(leaf, search->culprit);

	if (top || !search->root)
		return top;
	top = find_root(leaf);
	return top && top->function != search->root ? top : NULL;
}

static void add_callees(const struct callee_search *search, bool adds_entries_only)
{
	struct function_weight_table *scratch = search->scratch;
	const struct function_info *culprit = search->culprit;
	struct profile profile = search->profile;

	function_weights_reset(scratch);
	for (guint i = 0; i < profile.count; i++) {
		const struct frame_info *frame = profile.durations[i].leaf;
		const struct frame_info *top = find_top(search, frame);

		for (; top && frame != top->caller; frame = frame->caller) {
			const struct function_info *function = frame->function;
			bool is_selected = !is_system_code(function) && !frame->stack->is_async &&
					   !function->is_anonymous &&
					   !(function->evidence & EVIDENCE_ITERATES);

			if (adds_entries_only && frame != top)
				is_selected =
					is_entry(frame, profile.durations[i].leaf, top->owner) &&
					!runs_callback(frame, profile.durations[i].leaf);
			if (is_selected && function != culprit)
				function_weights_add(scratch, function, frame,
						     &profile.durations[i]);
		}
	}
}

static struct frame_share find_deepest_callee(const struct callee_search *search)
{
	const struct function_weight_table *scratch = search->scratch;
	uint64_t total_ns = profile_sum_ns(search->profile);
	struct frame_share deepest = {0};

	add_callees(search, false);
	for (guint i = 0; i < scratch->weights->len; i++) {
		struct frame_share callee = make_share(function_weights_get(scratch, i), total_ns);

		if (callee.share >= parameters.significant_share && callee.depth > deepest.depth)
			deepest = callee;
	}
	return deepest;
}

GArray *hot_path_find_callees(struct function_weight_table *scratch, struct profile profile,
			      const struct frame_info *culprit, bool is_package)
{
	const struct frame_info *root = is_package ? find_root(culprit) : NULL;
	const struct callee_search *search = &(struct callee_search){
		scratch, profile, culprit ? culprit->owner : NULL, root ? root->function : NULL};
	GArray *callees = g_array_new(FALSE, FALSE, sizeof(struct frame_share));
	struct frame_share deepest = find_deepest_callee(search);
	uint64_t total_ns = profile_sum_ns(profile);

	add_callees(search, true);
	for (guint i = 0; i < scratch->weights->len; i++) {
		struct frame_share entry = make_share(function_weights_get(scratch, i), total_ns);

		if (entry.share >= parameters.negligible_share &&
		    !(deepest.frame && deepest.frame->function == entry.frame->function))
			g_array_append_val(callees, entry);
	}
	g_array_sort(callees, compare_by_share);
	g_array_set_size(callees, MIN(callees->len, MAX_CALLEE_COUNT - (deepest.frame ? 1U : 0)));
	if (deepest.frame)
		g_array_append_val(callees, deepest);
	g_array_sort(callees, compare_by_share);
	return callees;
}
