/* Unwinds the copy of a Java thread's stack on x86-64. */
#pragma once

#include "runtime/stack_builder.h"

/* Adds the native frames at the leaf of `builder->raw`, and then its Java frames. */
void hotspot_stack_symbolize(struct stack_builder *builder);
