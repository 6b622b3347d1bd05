#include "runtime/cpython/cpython_main_script.h"

#include "symbols/target_file.h"

static char *copy_module_name(const char *name)
{
	if (!name || !*name || name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.")])
		return NULL;
	return g_strdup(name);
}

char *cpython_find_main_script(uint32_t pid, const char *executable, char **arguments)
{
	/* The arguments of a program that embeds CPython have another meaning. */
	if (!g_str_has_prefix(executable, "python"))
		return NULL;
	for (; *arguments && **arguments == '-'; arguments++) {
		const char *option = *arguments;

		if (g_str_equal(option, "--")) {
			arguments++;
			break;
		}
		/* Short options combine, up to one that takes a value. */
		const char *letter = option[1] == '-' ? NULL : strpbrk(option, "cmWX");

		if (!option[1] || (letter && *letter == 'c'))
			return NULL;
		if (letter && *letter == 'm')
			return copy_module_name(letter[1] ? letter + 1 : arguments[1]);
		if (arguments[1] &&
		    ((letter && !letter[1]) || g_str_equal(option, "--check-hash-based-pycs")))
			arguments++;
	}
	return *arguments ? target_file_resolve(pid, *arguments) : NULL;
}
