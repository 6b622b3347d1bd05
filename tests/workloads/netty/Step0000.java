import java.util.function.LongUnaryOperator;

// The class that Churn copies. Each method calls only the one above it.
public final class Step0000 implements LongUnaryOperator {
  private static long mix(long value) {
    return value < 0 ? Long.rotateLeft(value, 3) | Long.MIN_VALUE : value * 31 >>> 1;
  }

  private static long recurse(long value, int depth) {
    return depth == 0 ? mix(value) : recurse(value, depth - 1) ^ depth;
  }

  @Override
  public long applyAsLong(long value) {
    for (int i = 0; i < 20; i++) value = recurse(value, i % 6);
    return value;
  }
}
