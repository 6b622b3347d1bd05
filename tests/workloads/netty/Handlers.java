import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;
import java.util.regex.Pattern;

// The work of each route. With `ms` 0, a method takes the same path without the delay.
final class Handlers {
  private static final ExecutorService HELPER = Executors.newCachedThreadPool();
  private static final Object MONITOR = new Object();
  private static final ReentrantLock LOCK = new ReentrantLock();
  private static final Pattern WORDS = Pattern.compile(".*a.*a.*b");
  private static final List<Object> LIVE_OBJECTS = new ArrayList<>();
  private static Socket peer;
  static volatile long result;

  // The peer answers each byte after that many milliseconds.
  static void connectPeer() throws IOException {
    try (ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      peer = new Socket(listener.getInetAddress(), listener.getLocalPort());
      Socket accepted = listener.accept();
      HELPER.submit(() -> {
        for (int ms; (ms = accepted.getInputStream().read()) >= 0; accepted.getOutputStream().write(0)) Thread.sleep(ms);
        return null;
      });
    }
  }

  static void spin(int ms) {
    long endNs = System.nanoTime() + ms * 1_000_000L, hash = 1;
    do {
      for (long i = 0; i < 2000; i++) hash = hash * 31 + (hash >>> 7) + i; // the hot line
    } while (System.nanoTime() < endNs);
    result = hash;
  }

  static void sleep(int ms) throws InterruptedException {
    Thread.sleep(ms); // sleeps
  }

  static void readSocket(int ms) throws IOException {
    peer.getOutputStream().write(ms);
    result = peer.getInputStream().read(); // waits for the peer
  }

  static void queryRepeatedly(int ms) throws IOException {
    for (int i = 0; i < ms / 2; i++) readSocket(2);
  }

  static void readFile(int ms) throws Exception {
    Path fifo = Path.of(System.getenv("FIFO"));
    HELPER.submit(() -> {
      Thread.sleep(ms);
      return Files.write(fifo, new byte[1]);
    });
    result = Files.readAllBytes(fifo).length; // waits for the file
  }

  // Returns once a helper thread holds both locks, which it keeps for `ms`.
  static void holdLocks(int ms) throws InterruptedException {
    CountDownLatch isHeld = new CountDownLatch(1);
    HELPER.submit(() -> {
      synchronized (MONITOR) {
        LOCK.lock();
        isHeld.countDown();
        Thread.sleep(ms);
        LOCK.unlock();
      }
      return null;
    });
    isHeld.await();
  }

  static void enterMonitor(int ms) {
    synchronized (MONITOR) { // waits for the monitor
      result = ms;
    }
  }

  static void acquireLock(int ms) {
    LOCK.lock(); // waits for the lock
    LOCK.unlock();
  }

  static void awaitFuture(int ms) throws Exception {
    result = HELPER.submit(() -> { Thread.sleep(ms); return 1; }).get(); // waits for the future
  }

  static void matchPattern(int ms) {
    result = WORDS.matcher("a".repeat(ms == 0 ? 4 : 500)).matches() ? 1 : 0; // backtracks
  }

  static void refreshEntry() {
    long endNs = System.nanoTime() + 500_000, hash = 1;
    do {
      for (long i = 0; i < 2000; i++) hash = hash * 33 + (hash >>> 5);
    } while (System.nanoTime() < endNs);
    result = hash;
  }

  static void queueBurst(Executor loop, int taskCount) {
    for (int i = 0; i < taskCount; i++) loop.execute(Handlers::refreshEntry);
  }

  // A full collection takes tens of milliseconds with this many live objects.
  static void fillHeap() {
    for (int i = 0; i < 3_000_000; i++) LIVE_OBJECTS.add(new int[1]);
  }

  // Does brief work until another thread's full collection has ended, which interrupts it.
  static void pollDuringCollection() {
    CompletableFuture<Void> collection = CompletableFuture.runAsync(System::gc, HELPER);
    while (!collection.isDone()) result++;
  }

  static void forceCollection() {
    System.gc(); // collects
  }

  // Fills the old generation, so that an allocation has to wait for a full collection.
  static void allocateGarbage() {
    LIVE_OBJECTS.set(0, new byte[40 << 20]);
  }
}
