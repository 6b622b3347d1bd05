// Measures the executor hand-off cost for place(). `looplat calibrate --java` runs it.
import java.util.Arrays;
import java.util.Locale;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

class Calibrate {
  private static final int HAND_OFF_COUNT = 501;

  // Returns the time from submitting an empty task to an idle thread until its result arrives.
  private static long timeHandOffNs(ExecutorService executor) throws ExecutionException, InterruptedException {
    Thread.sleep(1);
    long startNs = System.nanoTime();
    executor.submit(() -> {}).get();
    return System.nanoTime() - startNs;
  }

  public static void main(String[] arguments) throws ExecutionException, InterruptedException {
    ExecutorService executor = Executors.newSingleThreadExecutor();
    long[] durationsNs = new long[HAND_OFF_COUNT];

    for (int i = 0; i < HAND_OFF_COUNT; i++) durationsNs[i] = timeHandOffNs(executor);
    executor.shutdown();
    Arrays.sort(durationsNs);
    System.out.printf(Locale.ROOT, "[costs]%nhand-off=%.3fms%n", durationsNs[HAND_OFF_COUNT / 2] / 1e6);
  }
}
