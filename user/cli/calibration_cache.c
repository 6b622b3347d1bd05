#include "cli/calibration_cache.h"

#include "util/sudo_user.h"

#include <stdio.h>

static char *get_cache_path(const char *runtime)
{
	g_autofree char *directory = sudo_user_get_cache_directory();

	return g_strdup_printf("%s/%s.calibration", directory, runtime);
}

static bool read_cost(GKeyFile *file, const char *key, uint64_t *ns)
{
	g_autofree char *text = g_key_file_get_string(file, "costs", key, NULL);

	return text &&
	       parse_duration(g_strdelimit(g_strdelimit(text, "#;", '\0'), "\"'", ' '), 0, ns);
}

bool calibration_parse(const char *text, struct costs *costs)
{
	g_autoptr(GKeyFile) file = g_key_file_new();
	g_autofree char *normalized =
		g_ascii_strdown(g_str_has_prefix(text, "\uFEFF") ? text + 3 : text, -1);
	struct costs parsed = *costs;

	if (!g_key_file_load_from_data(file, normalized, (gsize)-1, G_KEY_FILE_NONE, NULL))
		return false;
	if (read_cost(file, "process-start", &parsed.process_start_ns))
		parsed.process_start_source = COST_CALIBRATED;
	else if (read_cost(file, "hand-off", &parsed.hand_off_ns))
		parsed.hand_off_source = COST_CALIBRATED;
	else if (read_cost(file, "worker-start", &parsed.worker_start_ns) &&
		 read_cost(file, "yield", &parsed.yield_ns))
		parsed.worker_start_source = COST_CALIBRATED;
	else
		return false;
	*costs = parsed;
	return true;
}

void calibration_load(const char *runtime, struct costs *costs)
{
	g_autofree char *path = get_cache_path(runtime);
	g_autofree char *text = NULL;

	struct sudo_file_access access = sudo_user_begin_file_access();
	g_file_get_contents(path, &text, NULL, NULL);
	sudo_user_end_file_access(&access);
	if (text && !calibration_parse(text, costs))
		fprintf(stderr,
			"looplat: ignoring %s, which is corrupt: run `looplat calibrate` again\n",
			path);
}

char *calibration_save(const char *runtime, const char *text, GError **error)
{
	g_autofree char *path = get_cache_path(runtime);
	g_autofree char *directory = g_path_get_dirname(path);

	struct sudo_file_access access = sudo_user_begin_file_access();
	g_mkdir_with_parents(directory, 0700);
	bool is_saved = g_file_set_contents(path, text, -1, error);

	sudo_user_end_file_access(&access);
	return is_saved ? g_steal_pointer(&path) : NULL;
}
