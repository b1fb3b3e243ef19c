// Keeps using what a JVM does by signals and safepoints, until its input ends. Each round must give the same result.
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;

public class Hazards {
    static volatile boolean ended;

    static int length(int[] array) {
        return array.length;
    }

    static int overflow(int depth) {
        return overflow(depth + 1) + 1;
    }

    static long faults() {
        long sum = 0;
        int[] some = new int[3];
        for (int i = 0; i < 20000; i++) {
            try {
                sum += length(i % 1000 == 999 ? null : some) + 1000 / (i % 777);
            } catch (NullPointerException | ArithmeticException expected) {
                sum += 7;
            }
        }
        try {
            return overflow(0);
        } catch (StackOverflowError expected) {
            return sum;
        }
    }

    static long safepoints() {
        List<String> garbage = new ArrayList<>();
        for (int i = 0; i < 20000; i++) garbage.add("item " + i);
        System.gc();
        return Thread.getAllStackTraces().isEmpty() ? 0 : garbage.hashCode();
    }

    static long waits() throws IOException, InterruptedException {
        Pipe pipe = Pipe.open();
        long start = System.nanoTime();
        Thread.sleep(2);
        long slept = System.nanoTime() - start;
        try (Pipe.SinkChannel sink = pipe.sink(); Pipe.SourceChannel source = pipe.source()) {
            sink.write(ByteBuffer.allocate(100));
            return slept < 2_000_000 ? -1 : source.read(ByteBuffer.allocate(200));
        }
    }

    static Thread repeat(Callable<Long> round) {
        Thread thread = new Thread(() -> {
            try {
                long first = round.call();
                while (!ended)
                    if (round.call() != first) System.out.println("a result differs");
                System.out.println("same");
            } catch (Exception error) {
                error.printStackTrace(System.out);
            }
        });
        thread.start();
        return thread;
    }

    public static void main(String[] arguments) throws Exception {
        List<Thread> threads = List.of(repeat(Hazards::faults), repeat(Hazards::safepoints), repeat(Hazards::waits));
        System.out.println("ready");
        System.in.readAllBytes();
        ended = true;
        for (Thread thread : threads) thread.join();
    }
}
