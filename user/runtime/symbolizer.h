/* The symbolization state that all processes of a capture share. */
#pragma once

#include "model/event.h"

struct symbolizer {
	struct stack_table *stacks;
	const struct event_sink *sink;	/* for notes */
	bool loads_package_source_maps; /* also those of dependencies */
	GHashTable *modules;		/* from module_cache_new() */
	GHashTable *source_maps;	/* from source_map_cache_new() */
	struct drop_counters lost;
	/* NULL without --debuginfod. */
	struct debug_downloader *downloader;
	GHashTable *requests; /* the set of distinct requests, or NULL before the first */
};

/* A frame that has not been interned yet. */
struct symbolized_frame {
	const struct function *function;
	uint32_t line;
	bool is_forwarding; /* its current call only dispatches to other code */
	bool is_async;
};

/* Whether `function` belongs to the application or to one of its packages. */
static inline bool function_is_program_code(const struct function *function)
{
	return function->origin == ORIGIN_APP || function->origin == ORIGIN_LIBRARY;
}

/* Emits an EVENT_NOTE, which tells the user about a limitation of this capture. */
void symbolizer_emit_note(const struct symbolizer *symbolizer, uint32_t pid, const char *format,
			  ...) G_GNUC_PRINTF(3, 4);
