/* The view of `looplat top`. The caller initializes ncurses. */
#pragma once

#include "analysis/result.h"

struct tui {
	GHashTable *histories; /* of each loop and pool, by thread and by pid */
	uint64_t history_ns;
	char *stall; /* the description of the latest stall */
	uint64_t stall_ns;
	bool is_stalled;
	/* The selection follows its hotspot when the ranking changes. */
	struct cluster_key selected;
	int pending_rows, scroll;
	bool has_selection, shows_detail;
};

void tui_init(struct tui *tui);
void tui_clear(struct tui *tui);
/* The callback for `analysis_options.on_stall`. */
void tui_handle_stall(void *context, const struct stall_notice *notice);
/* Returns false if the key asks to quit. */
bool tui_handle_key(struct tui *tui, int key);
void tui_draw(struct tui *tui, const struct result *result);
