/* How package managers lay out their files. */
#pragma once

#include <stdbool.h>

/* Returns the name of the innermost package that contains `path`, or NULL. The caller frees it. */
char *package_find_name(const char *path);
/* The same for the value of LABEL_SCRIPT, which can also be a Python module or launcher. */
char *package_find_main(const char *runtime, const char *script);
/* Whether `package` is `main_package`, or is named after it as "@tool/store" and "tool-auth" are.
 */
bool package_belongs_to(const char *package, const char *main_package);
