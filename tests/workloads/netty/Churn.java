import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

// Loads, compiles, deoptimizes and unloads classes. Each is a copy of Step0000 under another name,
// and only one caller runs it: callEven() if its number is even, or else callOdd().
final class Churn extends ClassLoader {
  private static final String TEMPLATE = readTemplate();
  private static int classCount;

  private static String readTemplate() {
    try (InputStream stream = Churn.class.getResourceAsStream("Step0000.class")) {
      return new String(stream.readAllBytes(), StandardCharsets.ISO_8859_1);
    } catch (IOException error) {
      throw new IllegalStateException(error);
    }
  }

  private LongUnaryOperator loadStep(int number) throws ReflectiveOperationException {
    String name = "Step".concat(Integer.toString(10_000 + number).substring(1));
    byte[] bytes = TEMPLATE.replace("Step0000", name).getBytes(StandardCharsets.ISO_8859_1);
    return (LongUnaryOperator) defineClass(name, bytes, 0, bytes.length).getConstructor().newInstance();
  }

  private static void callEven(LongUnaryOperator step, long input) {
    Handlers.result = step.applyAsLong(input);
  }

  private static void callOdd(LongUnaryOperator step, long input) {
    Handlers.result = step.applyAsLong(input);
  }

  // A negative input takes a branch that the compiler has not seen, which deoptimizes the callers.
  static void run(int ms) throws ReflectiveOperationException {
    int number = ++classCount % 10_000;
    LongUnaryOperator step = new Churn().loadStep(number);
    long startNs = System.nanoTime();

    for (long elapsedNs = 0; elapsedNs < ms * 1_000_000L; elapsedNs = System.nanoTime() - startNs) {
      long input = elapsedNs > ms * 750_000L ? -elapsedNs : elapsedNs;
      if (number % 2 == 0) callEven(step, input);
      else callOdd(step, input);
    }
    if (number % 7 == 0) System.gc();
  }
}
