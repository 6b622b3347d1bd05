#include "util/sudo_user.h"

#include <glib.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool parse_id_variable(const char *variable, uint32_t *id)
{
	const char *text = g_getenv(variable);
	guint64 number;

	if (!text || !g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, &number, NULL))
		return false;
	*id = (uint32_t)number;
	return true;
}

/* Sets the uid and gid. Returns false unless a user other than root ran looplat through sudo. */
static bool find_sudo_user(struct credentials *user)
{
	return getuid() == 0 && parse_id_variable("SUDO_UID", &user->uid) &&
	       parse_id_variable("SUDO_GID", &user->gid) && user->uid != 0;
}

/* A user without an account, for whom `account` is NULL, has no supplementary groups. */
static void load_groups(struct credentials *user, const struct passwd *account)
{
	user->group_count = 0;
	if (!account)
		return;
	user->group_count = MAX_SUPPLEMENTARY_GROUPS;
	if (getgrouplist(account->pw_name, user->gid, user->groups, &user->group_count) < 0)
		user->group_count = MAX_SUPPLEMENTARY_GROUPS;
}

bool sudo_user_switch_permanently(void)
{
	struct credentials user;

	if (!find_sudo_user(&user))
		return true;
	const struct passwd *account = getpwuid(user.uid);

	if (account &&
	    (setenv("HOME", account->pw_dir, true) || setenv("USER", account->pw_name, true) ||
	     setenv("LOGNAME", account->pw_name, true)))
		return false;
	load_groups(&user, account);
	return !setgroups((size_t)user.group_count, user.groups) && !setgid(user.gid) &&
	       !setuid(user.uid);
}

struct sudo_file_access sudo_user_begin_file_access(void)
{
	struct sudo_file_access access = {0};
	struct credentials user;

	if (!find_sudo_user(&user))
		return access;
	load_groups(&user, getpwuid(user.uid));
	access.is_switched = credentials_begin_file_access(&user, &access.saved);
	if (!access.is_switched) {
		fprintf(stderr,
			"looplat: cannot access files as the sudo user (uid %u) without CAP_SETUID "
			"and CAP_SETGID: grant them, or unset SUDO_UID\n",
			user.uid);
		exit(EXIT_FAILURE);
	}
	return access;
}

void sudo_user_end_file_access(const struct sudo_file_access *access)
{
	if (access->is_switched)
		credentials_end_file_access(&access->saved);
}

char *sudo_user_get_cache_directory(void)
{
	struct credentials user;
	const struct passwd *account = find_sudo_user(&user) ? getpwuid(user.uid) : NULL;

	if (account && !g_getenv("XDG_CACHE_HOME"))
		return g_build_filename(account->pw_dir, ".cache", "looplat", NULL);
	return g_build_filename(g_get_user_cache_dir(), "looplat", NULL);
}
