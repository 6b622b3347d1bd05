/* Rules for the native code of runtimes and system libraries. */
#include "rules/frame_rules.h"

/* clang-format off */
const struct frame_rule native_rules[] = {
	{"*", "v8::internal::Scavenger*", {.flags = FRAME_IS_MINOR_GC}},
	{"*", "v8::internal::Heap::Scavenge*", {.flags = FRAME_IS_MINOR_GC}},
	{"*", "v8::internal::MinorMark*", {.flags = FRAME_IS_MINOR_GC}},
	{"*", "v8::internal::MarkCompactCollector*", {.flags = FRAME_IS_MAJOR_GC}},
	{"*", "v8::internal::Heap::MarkCompact*", {.flags = FRAME_IS_MAJOR_GC}},
	{"*", "v8::internal::IncrementalMarking*", {.flags = FRAME_IS_MAJOR_GC}},
	{"*", "v8::internal::GlobalHandles::InvokeSecondPass*", {.flags = FRAME_IS_MAJOR_GC}},
	{"*", "v8::internal::GCExtension*", {.flags = FRAME_FORCES_GC}},
	{"*", "gc_collect", {.flags = FRAME_FORCES_GC}},
	{"*", "gc_collect.*", {.flags = FRAME_FORCES_GC}},

	/* HotSpot collects on threads of its own. Any safepoint counts as a collection. */
	{"*/libjvm.so", "@(SafepointSynchronize::block|VMThread::execute|VMThread::wait_until_executed)*", {.flags = FRAME_AWAITS_GC}},
	{"*/libjvm.so", "@(MemAllocator::|GCLocker::|JVM_GC)*", {.flags = FRAME_AWAITS_GC}},
	{"", "\\[SafepointBlob\\]", {.flags = FRAME_AWAITS_GC}},
	{"*/libjvm.so", "*", {.flags = FRAME_SHARES_LOCKS}},

	{"*", "v8::internal::FutexEmulation::Wait*", {CAUSE_LOCK}},
	{"*", "uv__work_*", {.flags = FRAME_SHARES_LOCKS}},
	{"*", "tokio::loom::*", {.flags = FRAME_SHARES_LOCKS}},
	{"*", "uv_queue_work", {.flags = FRAME_SHARES_LOCKS}},
	{"*", "uv_cond_signal", {.flags = FRAME_SHARES_LOCKS}},
	{"*/libc.so*", "*alloc", {.flags = FRAME_SHARES_LOCKS}},
	{"*/libc.so*", "*free", {.flags = FRAME_SHARES_LOCKS}},
	{"*/ld-musl-*.so.1", "*alloc", {.flags = FRAME_SHARES_LOCKS}},
	{"*/ld-musl-*.so.1", "*free", {.flags = FRAME_SHARES_LOCKS}},

	/* A worker that blocks in place hands its tasks to another thread, and joins the blocking pool. */
	{"*", "tokio::runtime::*::block_in_place*", {.flags = FRAME_LEAVES_LOOP}},
	{"*", "tokio::runtime::blocking::pool::Inner::run*", {.flags = FRAME_LEAVES_LOOP}},
	{"*", "tokio::runtime::*::worker::*run*", {.flags = FRAME_ENTERS_LOOP}},
	{"*", "tokio::runtime::*current_thread::*block_on*", {.flags = FRAME_ENTERS_LOOP}},

	{"*", "v8::Value*erializer::*Value", {.flags = FRAME_COPIES, .call = "a structured clone"}},
	{"*", "node::worker::MessagePort::OnMessage", {.flags = FRAME_IS_NATIVE_CALLBACK}},
	{"*", "node::crypto::TLSWrap::ClearOut", {CAUSE_CRYPTO, FRAME_IS_NATIVE_CALLBACK | FRAME_READS_SOCKET, "TLS"}},
	{"*", "node::http2::Http2Session::OnStreamRead", {.flags = FRAME_IS_NATIVE_CALLBACK | FRAME_READS_SOCKET}},
	{"*", "node::*Parser::OnStreamRead", {.flags = FRAME_IS_NATIVE_CALLBACK | FRAME_READS_SOCKET}},

	/* These name a pool task whose submission was not observed. */
	{"*", "*PBKDF2*", {CAUSE_CRYPTO, .task = "pbkdf2"}},
	{"*", "*Scrypt*", {CAUSE_CRYPTO, .task = "scrypt"}},
	{"*", "scrypt*", {CAUSE_CRYPTO, .task = "scrypt"}},
	{"*", "node::crypto::*RandomBytes*", {CAUSE_CRYPTO, FRAME_IS_DIVISIBLE, .task = "randomBytes"}},
	{"*", "node::crypto::*KeyGen*", {CAUSE_CRYPTO, .task = "key generation"}},
	{"*", "node::crypto::*", {CAUSE_CRYPTO, .task = "crypto"}},
	{"*", "sha*_block_data_order*", {CAUSE_CRYPTO, .task = "crypto"}},
	{"*/libcrypto.so*", "*", {CAUSE_CRYPTO, .task = "crypto"}},
	{"*", "node::*CompressionStream*", {CAUSE_ZLIB, .task = "zlib"}},
	{"*", "sre_*", {CAUSE_REGEX}},
	{"*", "std::thread::sleep", {CAUSE_SLEEP, .call = "std::thread::sleep"}},
	{"*/libz.so*", "*", {CAUSE_ZLIB, .call = "zlib", .task = "zlib"}},
	{"*/libbrotli*", "*", {CAUSE_ZLIB, .task = "zlib"}},
	{"*", "node::fs::ReadFileJob*", {.task = "fs.readFile"}},
	{"*", "*getaddrinfo*", {.task = "DNS lookup"}},

	{"*", "v8::*", {.flags = FRAME_SHARES_LOCKS}},
	{"*", "node::*", {.flags = FRAME_SHARES_LOCKS}},
	{0},
};
/* clang-format on */
