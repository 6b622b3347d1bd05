/* Reads what the BPF programs keep only in maps: a thread's totals, and its open turn. */
#pragma once

#include "capture/tracked_thread.h"

/* Emits the totals since the previous call, and updates thread->has_open_turn. */
void thread_stats_emit_totals(struct process_table *table, struct tracked_thread *thread,
			      uint64_t now_ns);
/* Returns false if the thread is between turns. */
bool thread_stats_read_open_turn(const struct process_table *table,
				 const struct tracked_thread *thread, struct event *event);
struct turn_event thread_stats_convert_turn(const struct turn_record *record);
