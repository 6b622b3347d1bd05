/* Replaces glibc's account lookups in the static binary, for looplat and for GLib. glibc's would
 * dlopen() the host's NSS modules, which crash unless they match the glibc that was linked in.
 * These read only /etc/passwd and /etc/group. */
#include <errno.h>
#include <glib.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>

/* Matches `name`, or `uid` if that is NULL. */
static int find_account(const char *name, uid_t uid, struct passwd *account, char *buffer,
			size_t size, struct passwd **result)
{
	FILE *file = fopen("/etc/passwd", "re");
	int error = 0;

	*result = NULL;
	if (!file)
		return 0;
	do
		error = fgetpwent_r(file, account, buffer, size, result);
	while (!error && (name ? !g_str_equal(account->pw_name, name) : account->pw_uid != uid));
	fclose(file);
	return error == ENOENT ? 0 : error;
}

int getpwnam_r(const char *name, struct passwd *account, char *buffer, size_t size,
	       struct passwd **result)
{
	return find_account(name, 0, account, buffer, size, result);
}

int getpwuid_r(uid_t uid, struct passwd *account, char *buffer, size_t size, struct passwd **result)
{
	return find_account(NULL, uid, account, buffer, size, result);
}

struct passwd *getpwuid(uid_t uid)
{
	static struct passwd account;
	static char buffer[4096];
	struct passwd *result;

	find_account(NULL, uid, &account, buffer, sizeof(buffer), &result);
	return result;
}

int getgrouplist(const char *name, gid_t primary_group, gid_t *groups, int *group_count)
{
	FILE *file = fopen("/etc/group", "re");
	int capacity = *group_count;

	*group_count = 1;
	if (capacity)
		groups[0] = primary_group;
	for (const struct group *group; file && (group = fgetgrent(file));) {
		if (group->gr_gid == primary_group ||
		    !g_strv_contains((const char *const *)group->gr_mem, name))
			continue;
		if (*group_count < capacity)
			groups[*group_count] = group->gr_gid;
		++*group_count;
	}
	if (file)
		fclose(file);
	return *group_count <= capacity ? *group_count : -1;
}
