// A Netty HTTP server with one event loop, which answers every request with a small JSON body.
// Usage: java -cp CLASS_PATH NettyServer.java PORT, with Netty's jars and JCTools in CLASS_PATH.
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaderValues;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpVersion;
import java.nio.charset.StandardCharsets;

public class NettyServer {
  static class RequestHandler extends SimpleChannelInboundHandler<HttpRequest> {
    private long requestCount;

    @Override
    protected void channelRead0(ChannelHandlerContext context, HttpRequest request) {
      byte[] body = ("{\"ok\":true,\"request\":" + ++requestCount + "}").getBytes(StandardCharsets.UTF_8);
      FullHttpResponse response =
          new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.OK, Unpooled.wrappedBuffer(body));

      response.headers()
          .set(HttpHeaderNames.CONTENT_TYPE, HttpHeaderValues.APPLICATION_JSON)
          .setInt(HttpHeaderNames.CONTENT_LENGTH, body.length);
      context.writeAndFlush(response);
    }

    // A load generator resets its connections when it ends.
    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable error) {
      context.close();
    }
  }

  public static void main(String[] arguments) throws InterruptedException {
    Channel listener = new ServerBootstrap()
        .group(new NioEventLoopGroup(1))
        .channel(NioServerSocketChannel.class)
        .childHandler(new ChannelInitializer<Channel>() {
          @Override
          protected void initChannel(Channel channel) {
            channel.pipeline().addLast(new HttpServerCodec(), new RequestHandler());
          }
        })
        .bind("127.0.0.1", Integer.parseInt(arguments[0])).sync().channel();

    System.out.println("{\"ready\":true}");
    listener.closeFuture().sync();
  }
}
