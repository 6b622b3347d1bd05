/* Updates the process table when a thread or process starts, executes a program or exits. */
#pragma once

#include "capture/tracked_thread.h"

void lifecycle_handle_thread_start(struct process_table *table, const struct thread_record *record);
void lifecycle_handle_loop_found(struct process_table *table, const struct thread_record *record);
void lifecycle_handle_thread_exit(struct process_table *table, const struct thread_record *record);
void lifecycle_handle_fork(struct process_table *table, const struct thread_record *record);
void lifecycle_handle_exec(struct process_table *table, const struct thread_record *record);
void lifecycle_handle_process_exit(struct process_table *table, const struct thread_record *record);

/* Removes a process that has exited, without waiting for the last records of its threads. */
void lifecycle_remove_exited_process(struct process_table *table, struct tracked_process *process);
/* Emits the name of a program that a callback of `spawner` has started. `spawner` can be NULL. */
void lifecycle_report_child(struct process_table *table, struct tracked_thread *spawner,
			    const char *program_name, uint64_t at_ns);
