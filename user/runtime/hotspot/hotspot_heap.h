/* Reads the fields of Java objects, to find class loaders and the task queue of a Netty event loop.
 */
#pragma once

#include "runtime/hotspot/hotspot_vm.h"

/* Returns the path to the consumer index of the task queue that the JavaThread `thread` serves. The
 * path is all zero if the thread is no event loop, or if the collector is ZGC. */
struct heap_path hotspot_heap_find_task_counter(struct hotspot_vm *vm, uint64_t thread);
/* Whether `class` belongs to the boot, platform or application class loader. */
bool hotspot_heap_has_builtin_loader(struct hotspot_vm *vm, uint64_t class);
