/* A uprobe's attach cookie: an enum probe in the low byte, and its argument above it. */
#pragma once

enum probe {
	PROBE_WORK_SUBMIT,
	PROBE_QUEUE_WORK,
	PROBE_TASK_START, /* enum uv_work_kind */
	PROBE_TASK_END,
	PROBE_PHASE,	/* enum phase */
	PROBE_CALLBACK, /* enum callback_scope */
};

enum { PROBE_ARGUMENT_SHIFT = 8, PROBE_HITS_PER_WAKEUP = 512 };

/* What the entry of a probed function says about callbacks. */
enum callback_scope {
	SCOPE_FIRST,	    /* a callback starts */
	SCOPE_MAYBE_SECOND, /* a callback starts, unless one is already open */
	SCOPE_INTERNAL,	    /* the scopes that this function opens are not callbacks */
};

/* libuv's enum uv__work_kind. */
enum uv_work_kind { UV_WORK_CPU, UV_WORK_FAST_IO, UV_WORK_SLOW_IO };
