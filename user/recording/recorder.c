#include "recording/recorder.h"

#include "util/sudo_user.h"
#include "util/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHECKPOINTS_PER_LIMIT = 8, BLOCK_BYTES = 256 << 10 };

struct checkpoint {
	uint64_t offset, at_ns;
};

static struct checkpoint *get_checkpoint(const struct recorder *recorder, guint index)
{
	return &g_array_index(recorder->checkpoints, struct checkpoint, index);
}

static void index_checkpoint(struct recorder *recorder)
{
	g_array_append_val(recorder->checkpoints,
			   ((struct checkpoint){recorder->size, recorder->tick.at_ns}));
}

/* Keeps the first error, from errno. Returns false. */
static bool set_write_error(struct recorder *recorder)
{
	if (recorder->is_broken)
		return false;
	recorder->is_broken = true;
	recorder->error_number = errno;
	if (!recorder->is_published)
		return fail(&recorder->error, "cannot write %s: %s", recorder->path,
			    g_strerror(errno));
	return fail(&recorder->error, "cannot write %s: %s. What was written will open",
		    recorder->path, g_strerror(errno));
}

static bool write_all(int fd, const void *data, size_t size)
{
	for (ssize_t written = 0; size;
	     size -= (size_t)written, data = (const char *)data + written)
		if ((written = write(fd, data, size)) < 0)
			return false;
	return true;
}

static bool copy_tail(const struct recorder *recorder, int output_fd, uint64_t from_offset)
{
	const struct recording_header header = make_recording_header(RECORDING_VERSION);

	if (!write_all(output_fd, &header, sizeof(header)))
		return false;
	for (off_t offset = (off_t)from_offset; (uint64_t)offset < recorder->size;)
		if (copy_file_range(recorder->fd, &offset, output_fd, NULL,
				    recorder->size - (uint64_t)offset, 0) <= 0)
			return false;
	return true;
}

/* Continues in a new file that has the current one's blocks from `offset` on. With
 * `should_publish`, the new file atomically becomes `path`. */
static bool replace_file(struct recorder *recorder, uint64_t offset, bool should_publish)
{
	g_autofree char *temporary_path = g_strconcat(recorder->path, ".XXXXXX", NULL);

	struct sudo_file_access access = sudo_user_begin_file_access();
	int fd = mkostemp(temporary_path, O_CLOEXEC);
	bool is_done = fd >= 0 && copy_tail(recorder, fd, offset);

	if (is_done && should_publish) {
		is_done = !(recorder->may_replace || recorder->is_published ? rename : link)(
			temporary_path, recorder->path);
		recorder->is_published |= is_done;
	}
	if (!is_done)
		set_write_error(recorder);
	if (fd >= 0)
		unlink(temporary_path);
	sudo_user_end_file_access(&access);
	if (recorder->fd >= 0)
		close(recorder->fd);
	recorder->fd = fd;
	recorder->size += sizeof(struct recording_header) - offset;
	return is_done;
}

static void publish_file(struct recorder *recorder)
{
	replace_file(recorder, sizeof(struct recording_header), true);
}

static bool drop_older_half(struct recorder *recorder)
{
	guint first = 0;

	while (first + 1 < recorder->checkpoints->len &&
	       recorder->size - get_checkpoint(recorder, first)->offset > recorder->limit_bytes / 2)
		first++;
	uint64_t offset = get_checkpoint(recorder, first)->offset;

	g_array_remove_range(recorder->checkpoints, 0, first);
	for (guint i = 0; i < recorder->checkpoints->len; i++)
		get_checkpoint(recorder, i)->offset -= offset - sizeof(struct recording_header);
	return !first || replace_file(recorder, offset, recorder->has_loop);
}

static void write_block(struct recorder *recorder)
{
	g_autoptr(GBytes) block = writer_finish_block(&recorder->writer);
	gsize size;
	const void *data = g_bytes_get_data(block, &size);

	if (recorder->limit_bytes && recorder->size + size > recorder->limit_bytes)
		drop_older_half(recorder);
	if (!recorder->is_broken &&
	    (write_all(recorder->fd, data, size) || set_write_error(recorder)))
		recorder->size += size;
}

/* The original timestamp can be more than MAX_CAPTURE_NS before the checkpoint. */
static void repeat_event(void *key, void *value, void *context)
{
	struct recorder *recorder = context;
	struct event *event = value;

	event->at_ns = event->at_ns ? recorder->tick.at_ns : 0;
	writer_add_event(&recorder->writer, event);
}

void recorder_add_checkpoint(struct recorder *recorder)
{
	struct writer *writer = &recorder->writer;
	struct event begin = event_shift_begin(&recorder->begin, recorder->tick.at_ns);

	index_checkpoint(recorder);
	writer_clear(writer);
	writer_init(writer);
	writer_add_event(writer, &begin);
	writer_add_event(writer, &recorder->tick);
	writer_add_event(writer,
			 &(struct event){.kind = EVENT_NOTE,
					 .text = "The older part of this recording was dropped."});
	g_hash_table_foreach(recorder->threads, repeat_event, recorder);
	g_hash_table_foreach(recorder->probes, repeat_event, recorder);
	g_hash_table_foreach(recorder->notes, repeat_event, recorder);
	write_block(recorder);
}

static void update_checkpoint_state(struct recorder *recorder, const struct event *event)
{
	struct event copy = *event;
	struct thread_event *identity = &copy.identity;

	if (event->kind == EVENT_THREAD && identity->has_exited) {
		g_hash_table_remove(recorder->threads, GUINT_TO_POINTER(event->thread));
		if (identity->tid == event->pid)
			g_hash_table_remove(recorder->probes, GUINT_TO_POINTER(event->pid));
	} else if (event->kind == EVENT_THREAD) {
		*identity = event_intern_identity(recorder->stacks, identity);
		identity->is_new = false;
		g_hash_table_insert(recorder->threads, GUINT_TO_POINTER(event->thread),
				    g_memdup2(&copy, sizeof(copy)));
	} else if (event->kind == EVENT_POOL_PROBES) {
		g_hash_table_insert(recorder->probes, GUINT_TO_POINTER(event->pid),
				    g_memdup2(&copy, sizeof(copy)));
	} else if (event->kind == EVENT_NOTE) {
		copy.text = stack_table_intern_text(recorder->stacks, event->text);
		g_hash_table_insert(recorder->notes, (void *)copy.text,
				    g_memdup2(&copy, sizeof(copy)));
	} else if (event->kind == EVENT_TICK) {
		recorder->tick = copy;
	} else if (event->kind == EVENT_BEGIN) {
		copy.begin = event_intern_begin(recorder->stacks, &event->begin);
		recorder->begin = copy;
		recorder->tick = (struct event){.kind = EVENT_TICK, .at_ns = event->at_ns};
		recorder->has_begun = true;
	}
}

void recorder_handle_event(void *context, const struct event *event)
{
	struct recorder *recorder = context;
	uint64_t segment_bytes = recorder->limit_bytes / CHECKPOINTS_PER_LIMIT ?: UINT64_MAX;
	bool is_tick = event->kind == EVENT_TICK, is_end = event->kind == EVENT_END;
	bool is_first_loop =
		!recorder->has_loop && event->kind == EVENT_THREAD && !event->identity.is_pool;

	update_checkpoint_state(recorder, event);
	recorder->has_loop |= is_first_loop;
	if (recorder->is_broken)
		return;
	writer_add_event(&recorder->writer, event);
	if (!is_tick && !is_end && !is_first_loop &&
	    recorder->writer.block->len < MIN(BLOCK_BYTES, segment_bytes))
		return;
	write_block(recorder);
	if (is_first_loop && !recorder->is_broken)
		publish_file(recorder);
	uint64_t written_bytes =
		recorder->size - get_checkpoint(recorder, recorder->checkpoints->len - 1)->offset;

	/* A segment may double in size in order to end at a tick, where totals are complete. */
	if (recorder->has_begun && !is_end && !recorder->is_broken &&
	    written_bytes / (is_tick ? 1 : 2) >= segment_bytes)
		recorder_add_checkpoint(recorder);
}

bool recorder_copy(struct recorder *recorder, const char *path, uint64_t from_ns)
{
	struct event end = recorder->tick;
	guint first = recorder->checkpoints->len - 1;

	while (first && get_checkpoint(recorder, first)->at_ns > from_ns)
		first--;
	end.kind = EVENT_END;
	writer_add_event(&recorder->writer, &end);
	g_autoptr(GBytes) last = writer_finish_block(&recorder->writer);

	struct sudo_file_access access = sudo_user_begin_file_access();
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	bool is_done = fd >= 0 &&
		       copy_tail(recorder, fd, get_checkpoint(recorder, first)->offset) &&
		       write_all(fd, g_bytes_get_data(last, NULL), g_bytes_get_size(last));
	int saved_errno = errno;

	if (fd >= 0)
		close(fd);
	if (fd >= 0 && !is_done)
		unlink(path);
	sudo_user_end_file_access(&access);
	/* The last block went only to the copy, so the writer has to be reset. */
	recorder_add_checkpoint(recorder);
	errno = saved_errno;
	return is_done;
}

void recorder_init(struct recorder *recorder)
{
	recorder->fd = -1;
	recorder->is_broken = true;
	recorder->checkpoints = g_array_new(FALSE, FALSE, sizeof(struct checkpoint));
	recorder->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	recorder->probes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	recorder->notes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	writer_init(&recorder->writer);
}

/* Appending is not possible, because the file lacks the threads that started in the meantime. */
bool recorder_resume(struct recorder *recorder)
{
	g_clear_error(&recorder->error);
	recorder->is_broken = false;
	recorder->size = 0;
	g_array_set_size(recorder->checkpoints, 0);
	if (!replace_file(recorder, 0, false))
		return false;
	if (recorder->has_begun)
		recorder_add_checkpoint(recorder);
	else
		index_checkpoint(recorder);
	if (recorder->has_loop && !recorder->is_broken)
		publish_file(recorder);
	return !recorder->is_broken;
}

bool recorder_open(struct recorder *recorder, GError **error)
{
	struct stat status;

	struct sudo_file_access access = sudo_user_begin_file_access();
	bool exists = !lstat(recorder->path, &status);

	sudo_user_end_file_access(&access);
	if (exists && !S_ISREG(status.st_mode))
		return fail(error, "%s is not a regular file", recorder->path);
	if (exists && !recorder->may_replace)
		return fail(error, "%s exists: choose another name, or give --force to replace it",
			    recorder->path);
	recorder_init(recorder);
	return recorder_resume(recorder) || recorder_close(recorder, error);
}

bool recorder_close(struct recorder *recorder, GError **error)
{
	if (recorder->fd >= 0 && close(recorder->fd))
		set_write_error(recorder);
	writer_clear(&recorder->writer);
	g_array_unref(recorder->checkpoints);
	g_hash_table_unref(recorder->threads);
	g_hash_table_unref(recorder->probes);
	g_hash_table_unref(recorder->notes);
	if (recorder->error) {
		g_clear_error(error);
		g_propagate_error(error, recorder->error);
	}
	return !recorder->is_broken;
}
