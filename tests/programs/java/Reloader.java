// Loads one class after another, each under a name of its own, runs it, and has it unloaded. So each lies where an
// earlier one was. It prints each one's processor time, and how many were unloaded.
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

public class Reloader extends ClassLoader {
    static volatile long sink;

    public static class PluginA implements LongUnaryOperator {
        public long applyAsLong(long x) {
            for (int i = 0; i < 20000; i++) x = x * 6364136223846793005L + (x >>> 29);
            return x;
        }
    }

    static void runOne(String bytes, char letter) throws Exception {
        byte[] renamed = bytes.replace("PluginA", "Plugin" + letter).getBytes(StandardCharsets.ISO_8859_1);
        Class<?> plugin = new Reloader().defineClass(null, renamed, 0, renamed.length);
        LongUnaryOperator operator = (LongUnaryOperator) plugin.getConstructor().newInstance();
        ThreadMXBean clocks = ManagementFactory.getThreadMXBean();
        long start = clocks.getCurrentThreadCpuTime();
        while (clocks.getCurrentThreadCpuTime() - start < 150_000_000) sink = operator.applyAsLong(sink + 1);
        System.out.println("time " + plugin.getName() + " " + (clocks.getCurrentThreadCpuTime() - start) / 1e9);
    }

    public static void main(String[] arguments) throws Exception {
        byte[] bytes = Reloader.class.getResourceAsStream("Reloader$PluginA.class").readAllBytes();
        for (char letter = 'B'; letter <= 'I'; letter++) {
            runOne(new String(bytes, StandardCharsets.ISO_8859_1), letter);
            for (int i = 0; i < 3; i++) System.gc();
        }
        System.out.println("unloaded " + ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
