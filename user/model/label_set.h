/* Key-value labels on threads and samples. */
#pragma once

/* On a thread: the path of its process's main script, or the name of its main module. */
#define LABEL_SCRIPT "script"
/* On a thread: the file name of its process's executable. */
#define LABEL_PROGRAM "program"
/* On a thread: the path of a loaded native module that implements a loop, and so is in no stack. */
#define LABEL_LOOP_MODULE "loop_module"
/* On a thread: the language of the managed code that its stacks lack. */
#define LABEL_UNREAD_LANGUAGE "unread_language"

/* On a sample: the request that its step serves. It has a template or, failing that, a masked path.
 */
#define LABEL_METHOD "method"
#define LABEL_ROUTE "route"
#define LABEL_PATH "path"
#define LABEL_OPERATION "operation" /* of GraphQL */

/* One label and the rest of its set, sorted by key. NULL is the empty set. A stack table interns
 * label sets, so equal sets have equal addresses. */
struct label_set {
	const struct label_set *next;
	const char *key, *value;
};

/* Returns NULL if `labels` has no `key`. */
const char *label_set_find(const struct label_set *labels, const char *key);
