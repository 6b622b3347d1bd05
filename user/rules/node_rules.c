/* Rules for V8's builtins and Node's own modules. */
#include "rules/frame_rules.h"

#define CRYPTO "node:internal/crypto/"

/* clang-format off */
const struct frame_rule node_rules[] = {
	{"", "JSON.parse", {CAUSE_JSON, .call = "JSON.parse"}},
	{"", "JSON.stringify", {CAUSE_JSON, .call = "JSON.stringify"}},
	{"", "RegExp /*", {CAUSE_REGEX}, .name_prefix = "RegExp "},
	{"", "RegExp a pattern *", {CAUSE_REGEX}, .name_prefix = "RegExp "},
	{"", "gc", {.flags = FRAME_FORCES_GC}},
	{"", "Atomics.wait", {CAUSE_LOCK, FRAME_PARKS, "Atomics.wait", "Atomics.waitAsync"}},

	{"node:fs", "*existsSync", {CAUSE_SYNC_IO, .call = "fs.existsSync", .async_alternative = "fs.promises.access"}},
	{"node:fs", "try*Sync", {CAUSE_SYNC_IO}},
	{"node:fs", "*Sync", {CAUSE_SYNC_IO}, .module = "fs"},
	{"node:fs", "readFile*", {.flags = FRAME_IS_DIVISIBLE, .task = "fs.readFile"}},
	{"node:internal/fs/promises", "*eadFile*", {.flags = FRAME_IS_DIVISIBLE, .task = "fs.readFile"}},
	{"node:internal/fs/sync_write_stream", "*", {CAUSE_SYNC_IO}},
	{"node:internal/console/*", "*", {.flags = FRAME_IS_LOGGING}},

	{"node:child_process", "*Sync", {CAUSE_CHILD_PROCESS}, .module = "child_process"},
	{"node:internal/child_process", "*spawnSync", {CAUSE_CHILD_PROCESS}},
	{"node:internal/child_process", "*spawn", {CAUSE_CHILD_PROCESS, .call = "child_process.spawn"}},

	{"node:zlib", "*Sync*", {CAUSE_ZLIB, .call = "zlib.*Sync", .async_alternative = "the callback form (zlib.gzip for zlib.gzipSync)"}},
	{"node:zlib", "*", {CAUSE_ZLIB, .task = "zlib"}},

	{CRYPTO "*", "*Sync", {CAUSE_CRYPTO}, .module = "crypto"},
	{CRYPTO "pbkdf2", "*", {CAUSE_CRYPTO, .task = "pbkdf2"}},
	{CRYPTO "scrypt", "*", {CAUSE_CRYPTO, .task = "scrypt"}},
	{CRYPTO "argon2", "*", {CAUSE_CRYPTO, .task = "argon2"}},
	{CRYPTO "hkdf", "*", {CAUSE_CRYPTO, .task = "hkdf"}},
	{CRYPTO "keygen", "*", {CAUSE_CRYPTO, .task = "key generation"}},
	{CRYPTO "random", "*Prime*", {CAUSE_CRYPTO, .task = "prime search"}},
	{CRYPTO "random", "randomBytes", {CAUSE_CRYPTO, FRAME_IS_DIVISIBLE, "crypto.randomBytes", "crypto.randomBytes with a callback", "randomBytes"}},
	{CRYPTO "random", "randomFill", {CAUSE_CRYPTO, FRAME_IS_DIVISIBLE, .task = "randomBytes"}},
	{CRYPTO "hash", "*update", {CAUSE_CRYPTO, .call = "hash.update", .async_alternative = "crypto.subtle.digest"}},
	{CRYPTO "sig", "*ign*", {CAUSE_CRYPTO, .call = "crypto.sign", .async_alternative = "crypto.sign with a callback", .task = "signing"}},
	{CRYPTO "sig", "*erify*", {CAUSE_CRYPTO, .call = "crypto.verify", .async_alternative = "crypto.verify with a callback", .task = "signing"}},
	{CRYPTO "*", "*", {CAUSE_CRYPTO, .task = "crypto"}},

	{"node:v8", "*HeapSnapshot", {.flags = FRAME_IS_OPAQUE, .call = "a heap snapshot"}},

	{"node:internal/modules/*", "*", {.flags = FRAME_IS_LOADER}},
	{"node:internal/bootstrap/*", "*", {.flags = FRAME_IS_LOADER}},
	{"node:internal/main/*", "*", {.flags = FRAME_IS_LOADER}},
	{"node:internal/process/task_queues", "*processTicksAndRejections", {.flags = FRAME_RUNS_MICROTASKS}},
	{"node:internal/process/task_queues", "runNextTicks", {.flags = FRAME_RUNS_MICROTASKS}},
	{"node:internal/process/task_queues", "runMicrotask", {.flags = FRAME_RUNS_MICROTASKS}},
	{"node:internal/process/per_thread", "*exit", {.flags = FRAME_EXITS}},

	{"node:net", "*write*", {.flags = FRAME_HAS_STATE}},
	{"node:_http_outgoing", "*", {.flags = FRAME_HAS_STATE}},
	{"node:timers", "set*", {.flags = FRAME_HAS_STATE}},

	{"node:internal/timers", "*", {.flags = FRAME_RUNS_TIMERS}},
	{"node:_http_server", "*", {.flags = FRAME_READS_SOCKET}},
	{"node:internal/stream_base_commons", "onStreamRead", {.flags = FRAME_READS_SOCKET}},
	{"node:internal/child_process", "emit", {.flags = FRAME_READS_MESSAGE}},
	{"node:internal/test_runner/test", "*run", {.flags = FRAME_IS_ROUTER}},
	{"node:*async_*", "*run*", {.flags = FRAME_IS_TRAMPOLINE}},
	{"node:diagnostics_channel", "*", {.flags = FRAME_IS_TRAMPOLINE}},
	{0},
};
/* clang-format on */
