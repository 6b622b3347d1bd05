#include "rules/frame_rules.h"

#include <fnmatch.h>
#include <glib.h>

static const struct frame_rule *find_rule(const struct frame_rule *rule,
					  const struct function *function)
{
	for (; rule->name; rule++)
		if (!fnmatch(rule->file, function->file ?: "", FNM_EXTMATCH) &&
		    !fnmatch(rule->name, function->name, FNM_EXTMATCH))
			return rule;
	return NULL;
}

static const struct frame_rule *find_rule_by_origin(const struct function *function)
{
	bool function_is_program_code =
		function->origin == ORIGIN_APP || function->origin == ORIGIN_LIBRARY;

	if (function->flags & FUNCTION_NATIVE)
		return function_is_program_code ? NULL : find_rule(native_rules, function);
	if (function->origin == ORIGIN_LIBRARY)
		return find_rule(package_rules, function)
			       ?: find_rule(python_scheduler_rules, function) ?: find_rule(java_library_rules, function);
	if (function_is_program_code)
		return NULL;
	return find_rule(node_rules, function) ?: find_rule(python_rules, function) ?: find_rule(java_rules, function);
}

static struct frame_annotation annotate_addon(struct stack_table *stacks,
					      const struct function *function)
{
	g_autofree char *library = g_path_get_basename(function->module ?: function->file ?: "");
	g_autofree char *call = g_strconcat("the addon ", library, NULL);

	return (struct frame_annotation){.flags = FRAME_IS_OPAQUE,
					 .call = stack_table_intern_text(stacks, call),
					 .task = stack_table_intern_text(stacks, library)};
}

struct frame_annotation frame_rules_annotate(struct stack_table *stacks,
					     const struct function *function)
{
	if (function->flags & FUNCTION_ADDON)
		return annotate_addon(stacks, function);
	const struct frame_rule *rule = find_rule_by_origin(function);

	if (!rule)
		return (struct frame_annotation){0};
	struct frame_annotation annotation = rule->annotation;

	annotation.task = stack_table_intern_text(stacks, annotation.task);
	if (rule->name_prefix)
		annotation.call = function->name + strlen(rule->name_prefix);
	if (rule->module) {
		const char *dot = strrchr(function->name, '.');
		g_autofree char *call =
			g_strjoin(".", rule->module, dot ? dot + 1 : function->name, NULL);

		annotation.call = stack_table_intern_text(stacks, call);
		call[strlen(call) - strlen("Sync")] = '\0';
		annotation.async_alternative = stack_table_intern_text(stacks, call);
	}
	return annotation;
}
