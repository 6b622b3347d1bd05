#include "rules/packages.h"

#include "model/java_library.h"

#include <glib.h>

static const struct {
	const char *directory;
	const char *terminators; /* what ends the package's name */
} layouts[] = {
	{"node_modules/", "/"},
	{"/site-packages/", "/."},
	{"/dist-packages/", "/."},
};

/* "registry/src/INDEX/serde-1.0.2/", or Debian's "registry/serde-1.0.2/". */
static char *find_crate_name(const char *path)
{
	const char *registry = strstr(path, "cargo/registry/");

	if (!registry)
		return NULL;
	g_auto(GStrv) parts = g_strsplit(registry + strlen("cargo/registry/"), "/", 4);
	const char *crate =
		g_strv_length(parts) > 2 && g_str_equal(parts[0], "src") ? parts[2] : parts[0];
	const char *version = crate ? strrchr(crate, '-') : NULL;

	return version ? g_strndup(crate, version - crate) : NULL;
}

char *package_find_name(const char *path)
{
	for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
		const char *name = g_strrstr(path, layouts[i].directory);

		if (!name)
			continue;
		name += strlen(layouts[i].directory);
		size_t length = strcspn(name, layouts[i].terminators);

		if (*name == '@' && name[length])
			length += 1 + strcspn(name + length + 1, "/");
		return length ? g_strndup(name, length) : NULL;
	}
	return find_crate_name(path) ?: g_strdup(java_library_find_name(path));
}

char *package_find_main(const char *runtime, const char *script)
{
	char *name = package_find_name(script);

	if (name || !g_str_equal(runtime, "python") || g_str_has_suffix(script, ".py"))
		return name;
	/* "datasette.cli" after -m, or the launcher "/env/bin/jupyter-server". */
	name = g_path_get_basename(script);
	name[strcspn(name, ".")] = '\0';
	return g_strdelimit(name, "-", '_');
}

bool package_belongs_to(const char *package, const char *main_package)
{
	package += *package == '@';
	main_package += *main_package == '@';
	size_t length = strcspn(main_package, "/");

	return !strncmp(package, main_package, length) && strchr("/-_", package[length]);
}
