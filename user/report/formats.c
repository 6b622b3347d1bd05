#include "report/formats.h"

static const struct format formats[] = {
	{"text", ".txt", false, text_write_report},
	{"json", ".json", false, json_write_report},
	{"html", ".html", false, html_write_report},
	{"pprof", ".pb.gz", true, pprof_write_report},
	{"folded", ".folded", false, folded_write_report},
	{"trace", ".trace.json", false, trace_write_report},
	{"cpuprofile", ".cpuprofile", false, cpuprofile_write_report},
};

const struct format *formats_find_by_name(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (!g_ascii_strcasecmp(formats[i].name, name))
			return &formats[i];
	return NULL;
}

const struct format *formats_find_by_path(const char *path)
{
	g_autofree char *lower = g_ascii_strdown(path, -1);

	/* In reverse, so that ".trace.json" matches before ".json". */
	for (size_t i = G_N_ELEMENTS(formats); i--;)
		if (g_str_has_suffix(lower, formats[i].suffix))
			return &formats[i];
	return NULL;
}

char *formats_list_names(void)
{
	GString *names = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		g_string_append_printf(names, "%s%s", i ? ", " : "", formats[i].name);
	return g_string_free(names, FALSE);
}
