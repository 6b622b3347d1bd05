#include "model/cause.h"

#include <glib.h>

static const struct {
	const char *name;
	enum cause_class class;
	unsigned flags;
	const char *label;
} causes[CAUSE_COUNT] = {
#define CAUSE(identifier, name, class, flags, label) {name, class, flags, label},
#include "model/causes.def"
#undef CAUSE
};

const char *cause_get_name(enum cause cause)
{
	return causes[cause].name;
}

const char *cause_get_label(enum cause cause)
{
	return causes[cause].label;
}

enum cause_class cause_get_class(enum cause cause)
{
	return causes[cause].class;
}

bool cause_has_flag(enum cause cause, enum cause_flag flag)
{
	return causes[cause].flags & flag;
}

bool cause_parse(const char *text, enum cause *cause)
{
	g_autofree char *name = g_strstrip(g_ascii_strdown(text, -1));

	for (enum cause candidate = 0; candidate < CAUSE_COUNT; candidate++) {
		if (g_str_equal(name, causes[candidate].name)) {
			*cause = candidate;
			return true;
		}
	}
	return false;
}
