/* Converts the BPF programs' records to events. */
#pragma once

#include "capture/process_table.h"

/* `record` is one of the structs of bpf/abi/records.h. */
void record_handler_dispatch(struct process_table *table, const void *record);
