/* A full ring buffer also drops the records of forks and exits, but the BPF maps stay correct. */
#pragma once

#include "capture/process_table.h"

/* Updates `table` from the maps. */
void resync_process_table(struct process_table *table);
