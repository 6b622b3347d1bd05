/* Tells the JDK and known libraries from the application, by Java package. A class does not reveal
 * the jar that it came from. */
#pragma once

#include "model/stack_table.h"

/* The frame above a method that is waiting to enter a monitor. */
#define JAVA_MONITOR_FRAME "(waiting for a monitor)"

/* `path` starts with a package, as in "io/netty/channel/Channel". */
enum origin java_library_get_origin(const char *path);
/* Returns the name of the library, or NULL for the JDK and the application. */
const char *java_library_find_name(const char *path);
