#include "cli/output.h"

#include "cli/commands.h"
#include "util/sudo_user.h"
#include "util/error.h"
#include "recording/reader.h"
#include "report/format_util.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns the inherited descriptor that is open for writing on `path`, as /dev/stdout and /dev/fd/3
 * name one, or -1. Opening the path again would lose the descriptor's offset and O_APPEND. */
static int find_inherited_fd(const char *path)
{
	g_autoptr(GDir) directory = g_dir_open("/proc/self/fd", 0, NULL);
	struct stat named, opened;

	if (!directory || stat(path, &named))
		return -1;
	for (const char *name; (name = g_dir_read_name(directory));) {
		int fd = (int)g_ascii_strtoll(name, NULL, 10);

		if (!fstat(fd, &opened) && opened.st_dev == named.st_dev &&
		    opened.st_ino == named.st_ino && !(fcntl(fd, F_GETFD) & FD_CLOEXEC) &&
		    (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
			return fd;
	}
	return -1;
}

static int open_output(struct output *output, const char *path)
{
	int fd = find_inherited_fd(path);

	output->is_inherited = fd >= 0;
	if (output->is_inherited)
		return fcntl(fd, F_DUPFD_CLOEXEC, 0);
	struct sudo_file_access access = sudo_user_begin_file_access();

	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	output->is_new = fd >= 0;
	if (fd < 0 && errno == EEXIST)
		fd = open(path, O_WRONLY | O_CLOEXEC);
	sudo_user_end_file_access(&access);
	return fd;
}

bool output_open(struct output *output, const struct options *options, GError **error)
{
	const char *path = options->output_path;

	*output = (struct output){options, stdout};
	if (!path && options->format->is_binary && isatty(STDOUT_FILENO))
		return fail(error, "%s is binary: give -o FILE", options->format->name);
	if (!path)
		return true;
	if (is_recording(path) || !g_ascii_strcasecmp(strrchr(path, '.') ?: "", ".looplat"))
		return fail(error,
			    "%s is a recording's name: choose another for a report, or record with "
			    "`looplat record -o %s -p PID`",
			    path, path);
	int fd = open_output(output, path);

	if (fd < 0)
		return fail(error, "cannot write %s: %s", path, g_strerror(errno));
	output->stream = fdopen(fd, "w");
	return true;
}

void output_discard(struct output *output)
{
	if (output->stream != stdout)
		fclose(output->stream);
	struct sudo_file_access access = sudo_user_begin_file_access();
	if (output->is_new)
		unlink(output->options->output_path);
	sudo_user_end_file_access(&access);
}

static bool write_report(struct output *output, const struct result *result, GError **error)
{
	const char *path = output->options->output_path;

	/* A pipe or a device cannot be truncated, and need not be. */
	if (path && !output->is_inherited)
		(void)!ftruncate(fileno(output->stream), 0);
	output->options->format->write(output->stream, result);
	bool has_failed = ferror(output->stream);

	/* Close now, so that a pipe's reader gets EOF before the slow BPF detach. */
	has_failed |= fclose(output->stream) != 0;
	return !has_failed ||
	       fail(error, "cannot write %s: %s", path ?: "the report", g_strerror(errno));
}

static bool check_fail_over(const struct blocking_meter *meter, const struct result *result,
			    uint64_t limit_ns, GError **error)
{
	struct blocking_span span = blocking_meter_find_longest(meter, result);

	if (span.own_ns <= limit_ns)
		return true;
	g_autofree char *thread = format_thread(span.thread);
	g_autofree char *frame = span.frame ? format_frame(span.thread, span.frame) : NULL;

	return fail(error, "%s was blocked for %s%s%s, which is over --fail-over %s", thread,
		    format_duration(span.own_ns).text, frame ? " by " : "", frame ?: "",
		    format_duration(limit_ns).text);
}

int output_write_report(struct output *output, struct analyzer *analyzer,
			const struct blocking_meter *meter, GError **error)
{
	struct result result;
	int status = EXIT_FAILED;

	result_init(&result, analyzer);
	if (!result_check(&result, error))
		output_discard(output);
	else if (write_report(output, &result, error))
		status = EXIT_OK;
	if (status == EXIT_OK && meter &&
	    !check_fail_over(meter, &result, output->options->fail_over_ns, error))
		status = EXIT_OVER_LIMIT;
	result_clear(&result);
	return status;
}
