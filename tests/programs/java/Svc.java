// A pool's threads hash for so many seconds, and take turns at a slow backend.
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

public class Svc {
    static final Object LOCK = new Object();
    static volatile long sink;

    static long hotHash(long x) {
        for (int i = 0; i < 300000; i++) x = x * 6364136223846793005L + (x >>> 29);
        return x;
    }

    static long cheap(long x) {
        for (int i = 0; i < 30000; i++) x = x * 31 + (x >>> 7);
        return x;
    }

    static void slowBackend() throws InterruptedException {
        synchronized (LOCK) {
            Thread.sleep(2);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000_000L;
        ExecutorService pool = Executors.newFixedThreadPool(4);
        for (int thread = 0; thread < 4; thread++)
            pool.submit(() -> {
                while (System.nanoTime() < end) {
                    sink = hotHash(sink + 1);
                    sink = cheap(sink);
                    slowBackend();
                }
                return null;
            });
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.HOURS);
    }
}
