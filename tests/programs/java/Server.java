// The JDK's HTTP server with a pool of threads, and clients that ask it for so many pages on the loopback interface.
// It prints how many seconds that took.
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.URI;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.GZIPOutputStream;

public class Server {
    static String render(int seed) {
        return IntStream.range(0, 300)
            .mapToObj(row -> String.format("<li>%08x</li>", row * seed * 2654435761L))
            .sorted()
            .collect(Collectors.joining())
            .replaceAll("[0-9]{3}", "<b>$0</b>");
    }

    static void serve(HttpExchange exchange) throws IOException {
        ByteArrayOutputStream page = new ByteArrayOutputStream();
        try (GZIPOutputStream packed = new GZIPOutputStream(page)) {
            packed.write(render(exchange.getRequestURI().hashCode()).getBytes());
        }
        exchange.sendResponseHeaders(200, page.size());
        page.writeTo(exchange.getResponseBody());
        exchange.close();
    }

    static void fetch(String address) throws IOException {
        try (InputStream reply = URI.create(address).toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
            reply.readAllBytes();
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getByName("127.0.0.1"), 0), 16);
        server.createContext("/", Server::serve);
        server.setExecutor(Executors.newFixedThreadPool(8));
        server.start();
        String site = "http://127.0.0.1:" + server.getAddress().getPort() + "/";
        Callable<Object> client = () -> {
            for (int page = 0; page < Integer.parseInt(arguments[0]) / 4; page++) fetch(site + page);
            return null;
        };
        long start = System.nanoTime();
        for (Future<Object> result : Executors.newFixedThreadPool(4).invokeAll(Collections.nCopies(4, client)))
            result.get();
        System.out.println((System.nanoTime() - start) / 1e9);
        System.exit(0);
    }
}
