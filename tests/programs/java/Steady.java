// Prints the seconds that a fixed amount of compiled work takes, below so many frames.
public class Steady {
    static volatile long sink;

    static long mix(long x) {
        for (int i = 0; i < 100000; i++) x = x * 6364136223846793005L + (x >>> 29);
        return x;
    }

    static double timed(int rounds) {
        long start = System.nanoTime();
        for (int round = 0; round < rounds; round++) sink = mix(sink + 1);
        return (System.nanoTime() - start) / 1e9;
    }

    static double below(int frames) {
        if (frames > 0) return below(frames - 1);
        timed(3000);
        return timed(15000);
    }

    public static void main(String[] arguments) {
        System.out.println(below(Integer.parseInt(arguments[0])));
    }
}
