/* Rules for the JDK, and for the Java libraries that implement a loop. */
#include "rules/frame_rules.h"

#include "model/java_library.h"

#define CONCURRENT "java/util/concurrent/"
#define NETTY "*io/netty/"
#define LISTENER "a callback, such as thenAccept or addListener"

/* A sleep, a park and a monitor all wait on a futex, so only these frames tell them apart. The
 * outermost row with a cause applies. */
/* clang-format off */
const struct frame_rule java_rules[] = {
	{"", JAVA_MONITOR_FRAME, {CAUSE_LOCK, FRAME_AWAITS_THREAD, "a synchronized block"}},
	{"java/lang/Thread.java", "Thread.sleep*", {CAUSE_SLEEP, .call = "Thread.sleep"}},
	{"java/lang/Thread.java", "Thread.join", {CAUSE_LOCK, .call = "Thread.join", LISTENER}},
	{"java/lang/Thread.java", "Thread.run*", {.flags = FRAME_IS_ROUTER}},
	{"java/lang/Object.java", "Object.wait*", {CAUSE_LOCK, FRAME_AWAITS_THREAD, "Object.wait"}},
	{CONCURRENT "*Future*.java", "*.@(get|join)", {CAUSE_LOCK, .call = "Future.get", LISTENER}},
	{CONCURRENT "ForkJoinTask.java", "*.@(get|join)", {CAUSE_LOCK, .call = "Future.get", LISTENER}},
	{CONCURRENT "CountDownLatch.java", "*.await", {CAUSE_LOCK, .call = "CountDownLatch.await", LISTENER}},
	{CONCURRENT "Semaphore.java", "Semaphore.*cquire*", {CAUSE_LOCK, FRAME_AWAITS_THREAD, "Semaphore.acquire"}},
	{CONCURRENT "*Blocking*.java", "*.@(take|put)*", {CAUSE_LOCK, FRAME_AWAITS_THREAD, "a blocking queue"}},
	{CONCURRENT "locks/LockSupport.java", "*.park*", {CAUSE_LOCK, FRAME_AWAITS_THREAD, "LockSupport.park"}},
	{CONCURRENT "locks/*Lock.java", "*.@(lock|tryLock)*", {CAUSE_LOCK, FRAME_AWAITS_THREAD, "Lock.lock"}},
	{CONCURRENT "locks/*.java", "*Object.await*", {CAUSE_LOCK, FRAME_AWAITS_THREAD, "Condition.await"}},

	{"java/net/Socket.java", "Socket@(.connect|$Socket*Stream.@(read|write))", {CAUSE_SYNC_IO, .call = "Socket I/O"}},
	{"java/net/InetAddress.java", "InetAddress.get*ByName", {CAUSE_SYNC_IO, .call = "InetAddress.getByName"}},
	{"java/net/http/*", "*.send", {CAUSE_SYNC_IO, .call = "HttpClient.send"}},
	{"jdk/internal/net/http/HttpClient*", "*.send", {CAUSE_SYNC_IO, .call = "HttpClient.send"}},
	{"java/io/@(FileInputStream|FileOutputStream|RandomAccessFile).java", "*.@(read|write|open)*", {CAUSE_SYNC_IO, .call = "file I/O"}},
	{"java/nio/file/Files.java", "Files.@(read|write|copy)*", {CAUSE_SYNC_IO}, .name_prefix = ""},
	{"sun/nio/ch/FileChannelImpl.java", "*.@(read|write|force)", {CAUSE_SYNC_IO, .call = "FileChannel"}},
	{"java/lang/Process*.java", "*.@(waitFor|start)", {CAUSE_CHILD_PROCESS}},

	{"java/util/regex/Matcher.java", "*", {CAUSE_REGEX}},
	/* Backtracking recurses, so a cut stack can have only these. */
	{"java/util/regex/Pattern.java", "Pattern$*.match*", {CAUSE_REGEX}},
	{"java/util/zip/@(De|In)flater.java", "*flate", {CAUSE_ZLIB}, .name_prefix = ""},
	{"javax/crypto/SecretKeyFactory.java", "*.generateSecret", {CAUSE_CRYPTO}, .name_prefix = ""},
	{"java/security/KeyPairGenerator.java", "*.gen*KeyPair", {CAUSE_CRYPTO, .call = "KeyPairGenerator.generateKeyPair"}},
	{"java/lang/Runtime.java", "Runtime.gc", {.flags = FRAME_FORCES_GC}},
	{"java/lang/ClassLoader.java", "ClassLoader.loadClass", {.flags = FRAME_IS_LOADER}},
	{"java/util/logging/*", "*", {.flags = FRAME_IS_LOGGING}},
	/* The threads of an asynchronous channel group take turns at one wait, and park meanwhile. */
	{"sun/nio/ch/EPollPort.java", "*EventHandlerTask.run", {.flags = FRAME_LEAVES_LOOP}},
	{0},
};

const struct frame_rule java_library_rules[] = {
	{NETTY "channel/nio/NioEventLoop.java", "*.processSelectedKey*", {.flags = FRAME_IS_ROUTER | FRAME_READS_SOCKET}},
	{NETTY "channel/epoll/EpollEventLoop.java", "*.processReady", {.flags = FRAME_IS_ROUTER | FRAME_READS_SOCKET}},
	{NETTY "channel/AbstractChannelHandlerContext.java", "*.@(invoke|fire)Channel*", {.flags = FRAME_IS_ROUTER}},
	{NETTY "util/concurrent/SingleThreadEventExecutor.java", "*.runAllTasks*", {.flags = FRAME_IS_ROUTER | FRAME_RUNS_TIMERS}},
	{NETTY "util/concurrent/AbstractEventExecutor.java", "*.@(safeExecute|runTask)", {.flags = FRAME_IS_ROUTER}},
	{NETTY "util/concurrent/@(Promise|ScheduledFuture)Task.java", "*.run*", {.flags = FRAME_IS_ROUTER}},
	{NETTY "channel/*EventLoop.java", "*EventLoop.run", {.flags = FRAME_IS_ROUTER}},
	{"io/vertx/core/impl/*Context*.java", "*.@(dispatch|emit)", {.flags = FRAME_IS_ROUTER}},
	{"io/vertx/ext/web/impl/*", "*.@(next|iterateNext|handleContext)", {.flags = FRAME_IS_ROUTER}},
	{0},
};
/* clang-format on */
