import java.util.Arrays;
import java.util.HashMap;

/** Keeps HotSpot's compiled code, intrinsics and collector busy. */
public class Busy {
  static final HashMap<String, Integer> counts = new HashMap<>();

  static void work(int round) {
    String key = "key-" + round * 7919L % 20000 + "-of-a-fair-length";
    int[] numbers = {round % 7, key.indexOf("fair"), (int) Math.sqrt(round), 3};
    Arrays.sort(numbers);
    counts.merge(key, numbers[1], Integer::sum);
  }

  public static void main(String[] arguments) {
    for (int round = 0; ; round = (round + 1) % 1_000_000_000) {
      if (round == 300_000) System.out.println("ready");
      work(round);
    }
  }
}
