// A Vert.x server whose handler blocks its event loop, unless the path is /offloaded.
import io.vertx.core.Vertx;

public class VertxServer {
  static Void loadOrder() throws InterruptedException {
    Thread.sleep(80);
    return null;
  }

  public static void main(String[] arguments) {
    Vertx vertx = Vertx.vertx();

    vertx.createHttpServer().requestHandler(request -> {
      if (request.path().equals("/offloaded")) {
        vertx.executeBlocking(VertxServer::loadOrder).onComplete(result -> request.response().end());
        return;
      }
      try {
        loadOrder();
      } catch (InterruptedException error) {
        throw new IllegalStateException(error);
      }
      request.response().end();
    }).listen(0, "127.0.0.1").onSuccess(server -> System.out.printf("{\"ready\":true,\"port\":%d}%n", server.actualPort()));
  }
}
