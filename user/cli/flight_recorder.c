#include "cli/flight_recorder.h"

#include "util/sudo_user.h"
#include "util/error.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRE_STALL_NS (10 * NS_PER_S)
#define POST_STALL_NS (3 * NS_PER_S)
/* The rolling recording is limited to `limit_bytes` / ROLLING_SIZE_DIVISOR. */
enum { ROLLING_SIZE_DIVISOR = 4, MAX_ROLLING_BYTES = 8 << 20 };

/* Returns the path `directory`/`prefix`-TIME.looplat. */
static char *build_saved_path(const struct flight_recorder *flight_recorder, const char *prefix,
			      int64_t unix_s)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(unix_s);
	g_autofree char *time_text = g_date_time_format(time, "%Y%m%dT%H%M%SZ");
	g_autofree char *name = g_strdup_printf("%s-%s.looplat", prefix, time_text);

	return g_build_filename(flight_recorder->directory, name, NULL);
}

static int compare_newest_first(const void *first_path, const void *second_path)
{
	return strcmp(strrchr(second_path, '-'), strrchr(first_path, '-'));
}

/* Deletes saved recordings, oldest first, until they fit in `limit_bytes` together with the rolling
 * recording and one copy of it. */
static void delete_oldest(const struct flight_recorder *flight_recorder)
{
	g_autoptr(GDir) directory = g_dir_open(flight_recorder->directory, 0, NULL);
	g_autoptr(GSList) paths = NULL;
	uint64_t bytes = 2 * flight_recorder->rolling.limit_bytes;

	for (const char *name; directory && (name = g_dir_read_name(directory));)
		if (g_pattern_match_simple("stall-????????T??????Z.looplat", name) ||
		    g_pattern_match_simple("recent-????????T??????Z.looplat", name))
			paths = g_slist_prepend(
				paths, g_build_filename(flight_recorder->directory, name, NULL));
	paths = g_slist_sort(paths, compare_newest_first);
	for (GSList *item = paths; item; item = item->next) {
		struct stat status;

		if (!lstat(item->data, &status) &&
		    (bytes += (uint64_t)status.st_size) > flight_recorder->limit_bytes)
			unlink(item->data);
		g_free(item->data);
	}
}

/* The previous capture's rolling recording may be the only record of a crash. Renames it after its
 * last write, or a later second if that name exists. Sets errno on failure. */
static bool keep_previous_recording(const struct flight_recorder *flight_recorder)
{
	g_autofree char *path = NULL;
	struct stat status;

	if (lstat(flight_recorder->rolling_path, &status))
		return errno == ENOENT;
	for (int64_t unix_s = status.st_mtime; !path || g_file_test(path, G_FILE_TEST_EXISTS);
	     unix_s++) {
		g_free(path);
		path = build_saved_path(flight_recorder, "recent", unix_s);
	}
	if (rename(flight_recorder->rolling_path, path))
		return false;
	delete_oldest(flight_recorder);
	return true;
}

/* Returns 0 or an errno. */
static int start_rolling_recording(struct flight_recorder *flight_recorder)
{
	struct sudo_file_access access = sudo_user_begin_file_access();
	bool is_ready =
		!g_mkdir_with_parents(flight_recorder->directory, 0700) &&
		(flight_recorder->has_kept_previous || keep_previous_recording(flight_recorder));
	int saved_errno = errno;

	sudo_user_end_file_access(&access);
	if (!is_ready)
		return saved_errno;
	flight_recorder->has_kept_previous = true;
	return recorder_resume(&flight_recorder->rolling) ? 0
							  : flight_recorder->rolling.error_number;
}

/* `error_number` is 0 while the rolling recording is being written. Reports each change once. */
static void update_status(struct flight_recorder *flight_recorder, int error_number)
{
	struct recording_stats *stats = &flight_recorder->stats;

	if (error_number && stats->is_recording) {
		stats->failure_count++;
		fprintf(stderr, "looplat: cannot write %s: %s; retrying every second\n",
			flight_recorder->rolling_path, g_strerror(error_number));
	} else if (!error_number && !stats->is_recording) {
		fprintf(stderr, "looplat: resumed writing %s\n", flight_recorder->rolling_path);
	}
	stats->is_recording = !error_number;
}

bool flight_recorder_open(struct flight_recorder *flight_recorder, struct stack_table *stacks,
			  GError **error)
{
	flight_recorder->rolling_path =
		g_build_filename(flight_recorder->directory, "recent.looplat", NULL);
	flight_recorder->rolling = (struct recorder){
		flight_recorder->rolling_path, true,
		MIN(flight_recorder->limit_bytes / ROLLING_SIZE_DIVISOR, MAX_ROLLING_BYTES),
		stacks};
	flight_recorder->has_kept_previous = false;
	recorder_init(&flight_recorder->rolling);
	int error_number = start_rolling_recording(flight_recorder);

	if (!flight_recorder->has_opened) {
		if (error_number && error_number != ENOSPC && error_number != EDQUOT)
			return fail(error, "cannot write %s: %s", flight_recorder->rolling_path,
				    g_strerror(error_number));
		flight_recorder->has_opened = flight_recorder->stats.is_recording = true;
	}
	update_status(flight_recorder, error_number);
	return true;
}

static void save_recording(struct flight_recorder *flight_recorder)
{
	g_autofree char *path =
		build_saved_path(flight_recorder, "stall", g_get_real_time() / G_USEC_PER_SEC);
	const char *failure = NULL;

	if (flight_recorder->rolling.is_broken ||
	    flight_recorder->due_ns - POST_STALL_NS < flight_recorder->resumed_ns) {
		failure = "the rolling recording was interrupted";
	} else {
		struct sudo_file_access access = sudo_user_begin_file_access();

		delete_oldest(flight_recorder);
		sudo_user_end_file_access(&access);
		if (!recorder_copy(&flight_recorder->rolling, path, flight_recorder->from_ns))
			failure = g_strerror(errno);
	}
	if (failure)
		fprintf(stderr, "looplat: cannot write %s: %s\n", path, failure);
	else
		fprintf(stderr, "looplat: saved %s\n", path);
	flight_recorder->stats.failure_count += failure != NULL;
	flight_recorder->stats.saved_count += failure == NULL;
	flight_recorder->due_ns = 0;
}

void flight_recorder_close(struct flight_recorder *flight_recorder)
{
	if (flight_recorder->due_ns)
		save_recording(flight_recorder);
	g_autoptr(GError) error = NULL;

	if (!recorder_close(&flight_recorder->rolling, &error) &&
	    flight_recorder->stats.is_recording)
		update_status(flight_recorder, flight_recorder->rolling.error_number);
	g_clear_pointer(&flight_recorder->rolling_path, g_free);
}

static void retry_rolling_recording(struct flight_recorder *flight_recorder, uint64_t now_ns)
{
	if (flight_recorder->stats.is_recording)
		update_status(flight_recorder, flight_recorder->rolling.error_number);
	update_status(flight_recorder, start_rolling_recording(flight_recorder));
	flight_recorder->resumed_ns = flight_recorder->checkpoint_ns = now_ns;
	/* A hang that could not be saved may still be ongoing. */
	if (flight_recorder->stats.is_recording)
		flight_recorder->saved_ns = 0;
}

void flight_recorder_handle_event(void *context, const struct event *event)
{
	struct flight_recorder *flight_recorder = context;

	recorder_handle_event(&flight_recorder->rolling, event);
	if (event->kind != EVENT_TICK)
		return;
	if (flight_recorder->due_ns && event->at_ns >= flight_recorder->due_ns) {
		save_recording(flight_recorder);
		flight_recorder->saved_ns = event->at_ns;
	} else if (flight_recorder->rolling.is_broken) {
		retry_rolling_recording(flight_recorder, event->at_ns);
	} else if (event->at_ns >= flight_recorder->checkpoint_ns + PRE_STALL_NS) {
		recorder_add_checkpoint(&flight_recorder->rolling);
		flight_recorder->checkpoint_ns = event->at_ns;
	}
}

void flight_recorder_handle_stall(void *context, const struct stall_notice *notice)
{
	struct flight_recorder *flight_recorder = context;
	const struct stall *stall = &notice->stall;
	/* An ongoing stall is reported repeatedly. Save it when it begins and when it ends. */
	bool is_saved = stall->is_ongoing && stall->start_ns < flight_recorder->saved_ns;

	if (stall->ns >= flight_recorder->threshold_ns && !flight_recorder->due_ns && !is_saved) {
		flight_recorder->from_ns = subtract_saturating(stall->start_ns, PRE_STALL_NS);
		flight_recorder->due_ns = stall->start_ns + stall->ns + POST_STALL_NS;
	}
}
