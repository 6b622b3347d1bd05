import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.ServerChannel;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.epoll.EpollEventLoopGroup;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpVersion;
import java.net.InetSocketAddress;

// An HTTP server with one event loop. GET /ROUTE/AMOUNT runs a handler, and answers with the time
// that it took. The argument "epoll" selects the native transport.
public final class Server extends SimpleChannelInboundHandler<HttpRequest> {
  private static void route(ChannelHandlerContext context, String name, int amount) throws Exception {
    if (name.equals("monitor") || name.equals("lock")) Handlers.holdLocks(amount);
    switch (name) {
      case "spin" -> Handlers.spin(amount);
      case "sleep" -> Handlers.sleep(amount);
      case "socket" -> Handlers.readSocket(amount);
      case "queries" -> Handlers.queryRepeatedly(amount);
      case "file" -> Handlers.readFile(amount);
      case "monitor" -> Handlers.enterMonitor(amount);
      case "lock" -> Handlers.acquireLock(amount);
      case "future" -> Handlers.awaitFuture(amount);
      case "regex" -> Handlers.matchPattern(amount);
      case "burst" -> Handlers.queueBurst(context.executor(), amount);
      case "fill" -> Handlers.fillHeap();
      case "pause" -> Handlers.pollDuringCollection();
      case "collect" -> Handlers.forceCollection();
      case "allocate" -> Handlers.allocateGarbage();
      case "churn" -> Churn.run(amount);
      default -> throw new IllegalArgumentException("unknown route " + name);
    }
  }

  @Override
  protected void channelRead0(ChannelHandlerContext context, HttpRequest request) throws Exception {
    String[] path = request.uri().split("/");
    long startNs = System.nanoTime();

    route(context, path[1], Integer.parseInt(path[2]));
    FullHttpResponse response = new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.OK);
    response.headers().setInt(HttpHeaderNames.CONTENT_LENGTH, 0).set("elapsed-ns", System.nanoTime() - startNs);
    context.writeAndFlush(response);
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable error) {
    if (!(error instanceof java.io.IOException)) error.printStackTrace();
    context.close();
  }

  public static void main(String[] arguments) throws Exception {
    boolean isNative = arguments.length > 0 && arguments[0].equals("epoll");
    EventLoopGroup group = isNative ? new EpollEventLoopGroup(1) : new NioEventLoopGroup(1);
    Class<? extends ServerChannel> type = isNative ? EpollServerSocketChannel.class : NioServerSocketChannel.class;

    Handlers.connectPeer();
    Channel listener = new ServerBootstrap().group(group).channel(type)
        .childHandler(new ChannelInitializer<Channel>() {
          @Override
          protected void initChannel(Channel channel) {
            channel.pipeline().addLast(new HttpServerCodec(), new Server());
          }
        })
        .bind("127.0.0.1", 0).sync().channel();
    System.out.printf("{\"ready\":true,\"port\":%d}%n", ((InetSocketAddress) listener.localAddress()).getPort());
  }
}
