#include "model/label_set.h"

#include <glib.h>

const char *label_set_find(const struct label_set *labels, const char *key)
{
	for (; labels; labels = labels->next)
		if (g_str_equal(labels->key, key))
			return labels->value;
	return NULL;
}
