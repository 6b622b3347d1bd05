/* Rules for Python's standard library, and for the packages that implement a loop or a pool. */
#include "rules/frame_rules.h"

/* These rows apply only to ORIGIN_RUNTIME, whose directory can have any name. */
#define PYTHON "*/"

/* clang-format off */
const struct frame_rule python_rules[] = {
	{PYTHON "json/__init__.py", "load*", {CAUSE_JSON, .call = "json.loads"}},
	{PYTHON "json/__init__.py", "dump*", {CAUSE_JSON, .call = "json.dumps"}},
	{PYTHON "json/*.py", "*", {CAUSE_JSON}},
	{PYTHON "re/__init__.py", "*", {CAUSE_REGEX}},
	{PYTHON "gzip.py", "*", {CAUSE_ZLIB, .call = "gzip"}},
	{PYTHON "subprocess.py", "*", {CAUSE_CHILD_PROCESS, .call = "subprocess", .async_alternative = "asyncio.create_subprocess_exec"}},
	{PYTHON "socket.py", "getaddrinfo", {CAUSE_SYNC_IO, .call = "socket.getaddrinfo", .async_alternative = "loop.getaddrinfo"}},
	{PYTHON "logging/*.py", "*", {.flags = FRAME_IS_LOGGING}},
	{PYTHON "asyncio/streams.py", "*write*", {.flags = FRAME_HAS_STATE}},
	{"<frozen importlib*", "*", {.flags = FRAME_IS_LOADER}},
	{PYTHON "asyncio/*", "*_run*", {.flags = FRAME_IS_TRAMPOLINE}},
	{PYTHON "threading.py", "Thread._bootstrap*", {.flags = FRAME_IS_ROUTER}},
	{PYTHON "threading.py", "*.run", {.flags = FRAME_IS_ROUTER}},
	{PYTHON "concurrent/futures/thread.py", "_worker", {.flags = FRAME_IS_ROUTER}},
	{PYTHON "concurrent/futures/thread.py", "*.run", {.flags = FRAME_IS_ROUTER}},
	{0},
};

const struct frame_rule python_scheduler_rules[] = {
	{"*/anyio/_backends/_asyncio.py", "WorkerThread.run", {.flags = FRAME_IS_ROUTER}},
	{"*/twisted/internet/*reactor.py", "*", {.flags = FRAME_IS_ROUTER}},
	{"*/twisted/internet/posixbase.py", "*._doReadOrWrite", {.flags = FRAME_IS_ROUTER}},
	{"*/twisted/internet/base.py", "*.runUntilCurrent", {.flags = FRAME_IS_ROUTER}},
	{0},
};
/* clang-format on */
