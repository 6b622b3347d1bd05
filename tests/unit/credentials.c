/* File access as the sudo user and as the target's user. These tests need root. */
#include "unit.h"

#include "symbols/target_file.h"
#include "util/sudo_user.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Ids without an account. */
enum { USER_ID = 54321, FILE_GROUP_ID = 54322 };

/* Creates a file that only root and FILE_GROUP_ID can read, and adds this process to that group. */
static char *create_group_file(void)
{
	char *path;

	if (geteuid() != 0)
		skip();
	path = g_strdup("/tmp/looplat-test-XXXXXX");
	int fd = g_mkstemp(path);

	assert_int_equal(fchown(fd, 0, FILE_GROUP_ID), 0);
	assert_int_equal(fchmod(fd, 0640), 0);
	close(fd);
	assert_int_equal(setgroups(1, &(gid_t){FILE_GROUP_ID}), 0);
	return path;
}

static void assert_credentials_are_restored(const char *path)
{
	struct credentials current;

	assert_true(credentials_read_from_process((uint32_t)getpid(), &current));
	assert_int_equal(current.uid, 0);
	assert_int_equal(current.gid, getegid());
	assert_int_equal(current.group_count, 1);
	assert_int_equal(current.groups[0], FILE_GROUP_ID);
	assert_int_equal(unlink(path), 0);
}

static void test_sudo_user_lacks_the_groups_of_root(void **state)
{
	g_autofree char *path = create_group_file();
	g_autofree char *id = g_strdup_printf("%d", USER_ID);

	g_setenv("SUDO_UID", id, TRUE);
	g_setenv("SUDO_GID", id, TRUE);
	struct sudo_file_access access = sudo_user_begin_file_access();
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	sudo_user_end_file_access(&access);
	int open_errno = errno;

	assert_credentials_are_restored(path);
	assert_int_equal(fd, -1);
	assert_int_equal(open_errno, EACCES);
}

/* Whether `path` can be opened for a process of USER_ID that has `group_count` groups, 0 or 1. */
static bool can_open_for_target(const char *path, size_t group_count)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		if (!setgroups(group_count, &(gid_t){FILE_GROUP_ID}) && !setgid(USER_ID) &&
		    !setuid(USER_ID))
			raise(SIGSTOP);
		_exit(1);
	}
	assert_true(pid > 0);
	assert_int_equal(waitpid(pid, &status, WUNTRACED), pid);
	assert_true(WIFSTOPPED(status));
	int fd = target_file_open((uint32_t)pid, path, NULL);

	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

static void test_target_has_only_its_own_groups(void **state)
{
	g_autofree char *path = create_group_file();
	bool is_opened_without_group = can_open_for_target(path, 0);
	bool is_opened_with_group = can_open_for_target(path, 1);

	assert_credentials_are_restored(path);
	assert_false(is_opened_without_group);
	assert_true(is_opened_with_group);
}

RUN_TESTS(cmocka_unit_test(test_sudo_user_lacks_the_groups_of_root),
	  cmocka_unit_test(test_target_has_only_its_own_groups))
