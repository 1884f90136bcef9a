import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Serves index.html on the given port, from a pool of threads, until stdin ends. */
final class FileServer {
  private static void serve(HttpExchange exchange) throws IOException {
    try (exchange) {
      byte[] page = Files.readAllBytes(Path.of("index.html"));
      exchange.sendResponseHeaders(200, page.length);
      exchange.getResponseBody().write(page);
    }
  }

  public static void main(String[] arguments) throws IOException {
    InetSocketAddress address = new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0]));
    ExecutorService pool = Executors.newFixedThreadPool(4);
    HttpServer server = HttpServer.create(address, 128);
    server.createContext("/", FileServer::serve);
    server.setExecutor(pool);
    server.start();
    System.in.readAllBytes();
    server.stop(0);
    pool.shutdown();
  }
}
