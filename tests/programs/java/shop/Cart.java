// Computes in several ways while other threads wait in several ways. It starts at a line of input. Then it prints the
// processor time of each way, and the JVM's own view of each waiting thread's stack.
package shop;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;

public class Cart {
    static final ThreadMXBean CLOCKS = ManagementFactory.getThreadMXBean();
    static final Object TILL = new Object();
    static final byte[] RECEIPT = new byte[1 << 16];
    static volatile long sink;

    interface Tax {
        long on(long amount);
    }

    static final Tax[] TAXES = {amount -> amount + 1, amount -> amount * 3, amount -> amount ^ 5, amount -> -amount};

    static native long convert(long amount);

    static native void readPipe();

    static long price(long x) {
        for (long i = 0; i < 20000; i++) x = x * 6364136223846793005L + (x >>> 29);
        return x;
    }

    static long total() {
        return price(sink);
    }

    /** Called from C. */
    static long rate(long x) {
        for (long i = 0; i < 20000; i++) x = x * 31 + (x >>> 7);
        return x;
    }

    static long exchange() {
        return convert(sink);
    }

    static long sign() throws Exception {
        return MessageDigest.getInstance("SHA-256").digest(RECEIPT)[0];
    }

    /** Nearly all of this is in prologues, epilogues and the stubs that dispatch. */
    static long levy() {
        long amount = sink;
        for (int i = 0; i < 2000; i++) amount = TAXES[i % TAXES.length].on(amount);
        return amount;
    }

    static void spend(String name, Callable<Long> work) throws Exception {
        long start = CLOCKS.getCurrentThreadCpuTime();
        while (CLOCKS.getCurrentThreadCpuTime() - start < 500_000_000)
            for (int i = 0; i < 10; i++) sink = work.call();
        System.out.println("time " + name + " " + (CLOCKS.getCurrentThreadCpuTime() - start) / 1e9);
    }

    static Thread waiter(Callable<?> wait) {
        Thread thread = new Thread(() -> {
            try {
                wait.call();
            } catch (Exception error) {
                throw new IllegalStateException(error);
            }
        });
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    /** It is compiled before it waits, with the inner calls inlined. */
    static int queue(int depth, boolean waits) throws InterruptedException {
        if (depth > 0) return queue(depth - 1, waits) + 1;
        return pay(waits);
    }

    static int pay(boolean waits) throws InterruptedException {
        if (waits) Thread.sleep(sink == 42 ? 1 : 1_000_000);
        return 1;
    }

    /** Its stack from the outermost method, and the innermost line of this file in it. */
    static void print(Thread thread) {
        String stack = "";
        int line = -1;
        for (StackTraceElement frame : thread.getStackTrace()) {
            stack = frame.getClassName() + "." + frame.getMethodName() + " " + stack;
            if (line < 0 && "Cart.java".equals(frame.getFileName())) line = frame.getLineNumber();
        }
        System.out.println("stack " + stack + "\nline " + line);
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        List<Thread> waiters = new ArrayList<>();
        CountDownLatch started = new CountDownLatch(1);
        synchronized (TILL) {
            waiters.add(waiter(() -> new ServerSocket(0, 1, InetAddress.getLoopbackAddress()).accept()));
            waiters.add(waiter(() -> {
                readPipe();
                return null;
            }));
            waiters.add(waiter(() -> {
                synchronized (TILL) {
                    return null;
                }
            }));
            waiters.add(waiter(() -> {
                for (int i = 0; i < 200000; i++) queue(3, false);
                started.countDown();
                return queue(3, true);
            }));
            started.await();
            System.out.println("ready");
            System.in.read();

            spend("total", Cart::total);
            spend("exchange", Cart::exchange);
            spend("sign", Cart::sign);
            spend("levy", Cart::levy);
            waiters.forEach(Cart::print);
            System.exit(0);
        }
    }
}
