#include "util/credentials.h"

#include "util/procfs.h"

#include <errno.h>
#include <glib.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The columns of the Uid and Gid lines in /proc/PID/status. */
enum { ID_REAL, ID_EFFECTIVE, ID_SAVED, ID_FILESYSTEM, ID_COUNT };

bool credentials_read_from_process(uint32_t pid, struct credentials *credentials)
{
	g_autofree char *status = procfs_read_file(pid, "status");
	uint64_t uids[ID_COUNT], gids[ID_COUNT], groups[MAX_SUPPLEMENTARY_GROUPS];

	if (procfs_parse_status_field(status, "Uid", 10, uids, ID_COUNT) < ID_COUNT ||
	    procfs_parse_status_field(status, "Gid", 10, gids, ID_COUNT) < ID_COUNT)
		return false;
	credentials->uid = (uid_t)uids[ID_FILESYSTEM];
	credentials->gid = (gid_t)gids[ID_FILESYSTEM];
	credentials->group_count =
		(int)procfs_parse_status_field(status, "Groups", 10, groups, G_N_ELEMENTS(groups));
	for (int i = 0; i < credentials->group_count; i++)
		credentials->groups[i] = (gid_t)groups[i];
	return true;
}

static bool apply_credentials(const struct credentials *credentials)
{
	/* glibc's setgroups() would change every thread. */
	bool has_groups = !syscall(SYS_setgroups, credentials->group_count, credentials->groups);

	/* These report no errors. Passing -1 changes nothing, and returns the current id. */
	setfsgid(credentials->gid);
	setfsuid(credentials->uid);
	if ((uid_t)setfsuid((uid_t)-1) != credentials->uid)
		return false;
	/* Without CAP_SETGID the groups cannot change, which is safe only for the same user. */
	if (credentials->uid == geteuid())
		return true;
	return has_groups && (gid_t)setfsgid((gid_t)-1) == credentials->gid;
}

bool credentials_begin_file_access(const struct credentials *credentials, struct credentials *saved)
{
	saved->uid = geteuid();
	saved->gid = getegid();
	saved->group_count = getgroups(MAX_SUPPLEMENTARY_GROUPS, saved->groups);
	/* EINVAL: too many groups to save. The thread then loses them, which only reduces access.
	 */
	if (saved->group_count < 0)
		saved->group_count = 0;
	if (apply_credentials(credentials))
		return true;
	credentials_end_file_access(saved);
	return false;
}

void credentials_end_file_access(const struct credentials *saved)
{
	int saved_errno = errno;

	if (!apply_credentials(saved))
		g_error("cannot restore filesystem uid %u", saved->uid);
	errno = saved_errno;
}
