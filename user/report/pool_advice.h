/* Advice for tasks that hold a pool's threads. */
#pragma once

#include "report/advice_context.h"

void pool_advice_append(const struct advice_context *context);
