public class Hot {
  static volatile long total;

  static long ledgerTotal(long[] values) {
    long sum = 0;
    for (long value : values) sum = sum * 31 + value;
    return sum;
  }

  public static void main(String[] arguments) {
    long[] values = new long[1 << 20];
    for (int round = 0; ; round++) {
      total = ledgerTotal(values);
      if (round == 500) System.out.println("ready");
    }
  }
}
