/* Format version 1: its schemas, and the conversion of its conclusions back into observations.
 * The names and phrases here are those that version 1 files contain, and must not change. */
#include "recording/schema_macros.h"

enum { V1_CAUSE_SYNC_IO = 5, V1_CAUSE_HOUSEKEEPING = 9 };

/* clang-format off */
/* By bit of the old `traits`. Bit 1 meant "indivisible", which on native code meant an addon. */
static const uint32_t wire_traits[] = {[0] = FUNCTION_NATIVE, [1] = FUNCTION_ADDON, [12] = FUNCTION_NO_SYMBOL};

static const struct field function_fields[] = {
	TEXT(function.name), TEXT(function.file), NUMBER(function.line), ENUM(function.origin, wire_origins),
	IGNORED /* cause */, FLAGS(function.flags, wire_traits), IGNORED /* call */, IGNORED /* twin */,
	IGNORED /* task */,
};

static const struct field frame_fields[] = {
	ID(frame.caller, ITEM_FRAME), ID(frame.function, ITEM_FUNCTION), NUMBER(frame.line),
};

static const struct field sample_fields[] = {
	HEAD, ID(event.sample.stack, ITEM_FRAME), NUMBER(event.sample.weight_ns),
	NUMBER(event.sample.turn_start_ns), NUMBER(event.sample.step_serial), NUMBER(event.sample.ready),
	NUMBER(event.sample.hidden_callbacks), BOOL(event.sample.has_new_arguments),
	BOOL(event.sample.is_leaf_imprecise), BOOL(event.sample.is_in_gc),
	BOOL(v1.is_asleep), NUMBER(v1.sleep_cause), TEXT(v1.waits_on),
	NUMBER(event.sample.callback_id), NUMBER(event.sample.callbacks_created),
	NUMBER(event.sample.microtasks), NUMBER(event.sample.reads), NUMBER(event.sample.written_bytes),
	WAITS(event.sample.waits), MARK(event.sample.step_start), STEP_END(event.sample.previous_step),
};

static const struct field begin_fields[] = {BEGIN_FIELDS};
static const struct field thread_fields[] = {THREAD_FIELDS};
static const struct field totals_fields[] = {TOTALS_FIELDS};
static const struct field callbacks_fields[] = {CALLBACKS_FIELDS};
static const struct field turn_fields[] = {TURN_FIELDS, IGNORED /* event_ns */};
static const struct field task_fields[] = {TASK_FIELDS, IGNORED /* is_cuttable */, BOOL(event.task.is_dns)};
static const struct field probes_fields[] = {PROBES_FIELDS};
static const struct field text_fields[] = {TEXT_FIELDS};
static const struct field tick_fields[] = {TICK_FIELDS};

static const struct schema schemas[] = {
	[0] = {ITEM_CHECKPOINT},
	[1] = {ITEM_TEXT},
	[2] = {ITEM_FUNCTION, FIELDS(function_fields)},
	[3] = {ITEM_FRAME, FIELDS(frame_fields)},
	[4] = EVENT(EVENT_BEGIN, begin_fields),
	[5] = EVENT(EVENT_THREAD, thread_fields),
	[6] = HISTOGRAM_EVENT(EVENT_TOTALS, totals_fields, event.totals.turns),
	[7] = HISTOGRAM_EVENT(EVENT_CALLBACKS, callbacks_fields, event.callbacks.lengths),
	[8] = EVENT(EVENT_SAMPLE, sample_fields),
	[9] = EVENT(EVENT_TURN, turn_fields),
	[10] = EVENT(EVENT_CHILD, text_fields),
	[11] = EVENT(EVENT_SUBMIT, task_fields),
	[12] = EVENT(EVENT_TASK_START, task_fields),
	[13] = EVENT(EVENT_POOL_PROBES, probes_fields),
	[14] = EVENT(EVENT_NOTE, text_fields),
	[15] = EVENT(EVENT_TICK, tick_fields),
	[16] = EVENT(EVENT_END, tick_fields),
};

/* These had the cause sync-io only when they waited for the disk. */
static const char *const non_io_syscalls[] = {
	"mmap", "mprotect", "munmap", "brk", "mremap", "madvise", "socket", "epoll_ctl", "pause",
	"nanosleep", "clock_nanosleep", "clone", "clone3", "vfork", "wait4", "waitid", "semop",
	"semtimedop", "fcntl", "flock", "futex", NULL,
};

static const char *const file_operations[] = {
	"fs", "fs.open", "fs.close", "fs.read", "fs.write", "fs.sendfile", "fs.stat", "fs.lstat",
	"fs.fstat", "fs.ftruncate", "fs.utimes", "fs.futimes", "fs.access", "fs.chmod", "fs.fchmod",
	"fs.fsync", "fs.fdatasync", "fs.unlink", "fs.rmdir", "fs.mkdir", "fs.mkdtemp", "fs.rename",
	"fs.readdir", "fs.link", "fs.symlink", "fs.readlink", "fs.chown", "fs.fchown", "fs.realpath",
	"fs.copyFile", "fs.lchown", "fs.opendir", "dir.read", "dir.close", "fs.statfs", "fs.mkstemp",
	"fs.lutimes", NULL,
};

static const struct {
	const char *phrase;
	enum wait_target target;
	int32_t fd;
} channels[] = {
	{"a pipe", TARGET_PIPE, -1},                  {"a socket", TARGET_SOCKET, -1},
	{"standard input (a pipe)", TARGET_PIPE, 0},  {"standard input (a socket)", TARGET_SOCKET, 0},
	{"standard output (a pipe)", TARGET_PIPE, 1}, {"standard output (a socket)", TARGET_SOCKET, 1},
	{"standard error (a pipe)", TARGET_PIPE, 2},  {"standard error (a socket)", TARGET_SOCKET, 2},
};
/* clang-format on */

static bool skip_prefix(const char **text, const char *prefix)
{
	bool has_prefix = g_str_has_prefix(*text, prefix);

	*text += has_prefix ? strlen(prefix) : 0;
	return has_prefix;
}

/* Advances `text` past the system call. Returns NULL for a page fault. */
static char *parse_syscall(const char **text)
{
	if (skip_prefix(text, "a page fault"))
		return NULL;
	const char *prefix = skip_prefix(text, "system call ") ? "syscall_" : "", *name = *text;

	*text += strcspn(name, " :");
	return g_strdup_printf("%s%.*s", prefix, (int)(*text - name), name);
}

static void parse_target(const char *text, struct blocking_call *call)
{
	const char *digits = text;
	gint64 fd;

	for (size_t i = 0; i < G_N_ELEMENTS(channels); i++) {
		if (g_str_equal(text, channels[i].phrase)) {
			call->target = channels[i].target;
			call->fd = channels[i].fd;
			return;
		}
	}
	call->target = TARGET_FILE;
	if (skip_prefix(&digits, "descriptor ") &&
	    g_ascii_string_to_signed(digits, 10, -1, INT32_MAX, &fd, NULL))
		call->fd = (int32_t)fd;
	else
		call->path = text;
}

static const struct blocking_call *convert_sleep(struct stack_table *stacks, const char *waits_on,
						 uint32_t cause)
{
	g_autofree char *syscall = parse_syscall(&waits_on);
	struct blocking_call call = {.syscall = syscall, .fd = -1};

	if (skip_prefix(&waits_on, " "))
		parse_target(waits_on, &call);
	if (call.target == TARGET_NONE && g_str_equal(waits_on, ": growing the descriptor table")) {
		call.reason = WAIT_FD_TABLE;
	} else if (cause == V1_CAUSE_HOUSEKEEPING) {
		call.reason = WAIT_UNINTERRUPTIBLE;
		/* With a target, only a pipe or a socket had this cause: a path is a FIFO's. */
		call.target = call.target == TARGET_FILE ? TARGET_PIPE : call.target;
	} else if (cause == V1_CAUSE_SYNC_IO &&
		   (!syscall || g_strv_contains(non_io_syscalls, syscall))) {
		call.reason = WAIT_DISK;
	}
	return stack_table_intern_call(stacks, &call);
}

static void convert_item(struct stack_table *stacks, enum item_type type, struct item *item)
{
	struct event *event = &item->event;

	if (type == ITEM_FUNCTION && !(item->function.flags & FUNCTION_NATIVE))
		item->function.flags &= ~(uint32_t)FUNCTION_ADDON;
	if (type != ITEM_EVENT)
		return;
	if (event->kind == EVENT_SAMPLE && item->v1.is_asleep)
		event->sample.call = convert_sleep(stacks, item->v1.waits_on ?: "syscall_unknown",
						   item->v1.sleep_cause);
	/* Any other task kind was derived from the submitter's stack. */
	if ((event->kind == EVENT_SUBMIT || event->kind == EVENT_TASK_START) &&
	    !event->task.is_dns && !g_strv_contains(file_operations, event->task.operation ?: ""))
		event->task.operation = NULL;
}

const struct format_version format_v1 = {schemas, G_N_ELEMENTS(schemas),
					 .convert_item = convert_item};
