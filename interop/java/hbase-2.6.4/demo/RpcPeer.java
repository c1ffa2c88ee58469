package demo;

import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import java.io.IOException;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.ArrayBackedTag;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellScanner;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.DoNotRetryIOException;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HBaseServerException;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.KeyValueUtil;
import org.apache.hadoop.hbase.Server;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.Tag;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.exceptions.RegionMovedException;
import org.apache.hadoop.hbase.ipc.FifoRpcScheduler;
import org.apache.hadoop.hbase.ipc.HBaseRpcController;
import org.apache.hadoop.hbase.ipc.HBaseRpcControllerImpl;
import org.apache.hadoop.hbase.ipc.NettyRpcServer;
import org.apache.hadoop.hbase.ipc.RpcClient;
import org.apache.hadoop.hbase.ipc.RpcClientFactory;
import org.apache.hadoop.hbase.ipc.RpcServer;
import org.apache.hadoop.hbase.security.User;
import org.apache.hadoop.hbase.shaded.ipc.protobuf.generated.TestProtos.AddrResponseProto;
import org.apache.hadoop.hbase.shaded.ipc.protobuf.generated.TestProtos.EchoRequestProto;
import org.apache.hadoop.hbase.shaded.ipc.protobuf.generated.TestProtos.EchoResponseProto;
import org.apache.hadoop.hbase.shaded.ipc.protobuf.generated.TestProtos.EmptyRequestProto;
import org.apache.hadoop.hbase.shaded.ipc.protobuf.generated.TestProtos.EmptyResponseProto;
import org.apache.hadoop.hbase.shaded.ipc.protobuf.generated.TestProtos.PauseRequestProto;
import org.apache.hadoop.hbase.shaded.ipc.protobuf.generated.TestRpcServiceProtos.TestProtobufRpcProto;
import org.apache.hadoop.hbase.shaded.protobuf.ProtobufUtil;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hbase.thirdparty.com.google.protobuf.RpcController;
import org.apache.hbase.thirdparty.com.google.protobuf.ServiceException;

/**
 * HBase's bare RPC layer in both roles, with the test service in its jars. Words with "=" are settings.
 *
 * <pre>
 * serve                          gives the address of a new server with one handler
 * release                        lets one call of "pause" end
 * call ADDRESS METHOD TEXT N     calls as alice at priority 7, with N cells, and gives the outcome
 * get ADDRESS TABLE ROW          reads a row through the whole table client
 * </pre>
 */
public class RpcPeer implements Commands, TestProtobufRpcProto.BlockingInterface {
  private static final EmptyResponseProto NOTHING = EmptyResponseProto.getDefaultInstance();

  private final Semaphore gate = new Semaphore(0);

  public static void main(String[] args) {
    Commands.serve(RpcPeer::new);
  }

  @Override
  public Object run(String[] words) throws Exception {
    Configuration conf = HBaseConfiguration.create();
    for (String word : words) {
      if (word.contains("=")) {
        conf.set(word.split("=", 2)[0], word.split("=", 2)[1]);
      }
    }
    switch (words[0]) {
      case "serve":
        return serve(conf);
      case "release":
        gate.release();
        return "released";
      case "call":
        try (RpcClient client = RpcClientFactory.createClient(conf, "cluster")) {
          return call(client, words[1], words[2], words[3], Integer.parseInt(words[4]));
        } catch (ServiceException failure) {
          return describe(ProtobufUtil.handleRemoteException(failure));
        }
      case "get":
        try (Connection connection = TableClient.connect(words[1])) {
          return TableClient.get(connection, words[2], words[3]);
        }
      default:
        throw new IllegalArgumentException(words[0]);
    }
  }

  private String serve(Configuration conf) throws IOException {
    // Without this, the server has no rules for shortening a caller's principal.
    UserGroupInformation.setConfiguration(conf);
    // The reply to a full queue names the server's owner.
    Server owner = (Server) Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {Server.class},
        (proxy, method, arguments) -> switch (method.getName()) {
          case "getServerName" -> ServerName.valueOf("127.0.0.1", 0, 0);
          case "getConfiguration" -> conf;
          default -> method.getReturnType() == boolean.class ? false : null;
        });
    var service = new RpcServer.BlockingServiceAndInterface(TestProtobufRpcProto.newReflectiveBlockingService(this),
        TestProtobufRpcProto.BlockingInterface.class);
    RpcServer server = new NettyRpcServer(owner, "test", List.of(service), new InetSocketAddress("127.0.0.1", 0), conf,
        new FifoRpcScheduler(conf, 1), true);
    server.start();
    return "127.0.0.1:" + server.getListenerAddress().getPort();
  }

  private static String call(RpcClient client, String address, String method, String text, int count)
      throws IOException, ServiceException {
    User alice = User.create(UserGroupInformation.createRemoteUser("alice"));
    var stub = TestProtobufRpcProto.newBlockingStub(
        client.createBlockingRpcChannel(ServerName.valueOf(address, 0), alice, 100_000));
    List<Cell> cells = new ArrayList<>();
    for (int index = 0; index < count; index++) {
      Tag[] tags = {new ArrayBackedTag((byte) 65, "tag")};
      cells.add(new KeyValue(toBytes("r" + index), toBytes("f"), toBytes("q"), 1000, toBytes("v" + index), tags));
    }
    HBaseRpcController controller = new HBaseRpcControllerImpl(count == 0 ? null : CellUtil.createCellScanner(cells));
    controller.setPriority(7);
    String result = switch (method) {
      case "echo" -> stub.echo(controller, EchoRequestProto.newBuilder().setMessage(text).build()).getMessage();
      case "addr" -> stub.addr(controller, EmptyRequestProto.getDefaultInstance()).getAddr();
      case "error" -> stub.error(controller, EmptyRequestProto.getDefaultInstance()).toString();
      default -> stub.ping(controller, EmptyRequestProto.getDefaultInstance()).toString();
    };
    return result + cellsOf(controller).stream()
        .map(cell -> ", " + Cluster.show(cell) + " at " + cell.getTimestamp() + (cell.getTagsLength() > 0 ? " tagged" : ""))
        .collect(Collectors.joining());
  }

  /** What the table client would do about an exception, its class, and the first line of its message. */
  private static String describe(IOException failure) {
    String treatment = failure instanceof DoNotRetryIOException ? "final"
        : HBaseServerException.isServerOverloaded(failure) ? "overloaded"
        : failure instanceof RegionMovedException moved ? "moved to " + moved.getServerName().getAddress() : "retried";
    return treatment + " " + failure.getClass().getSimpleName() + " " + failure.getMessage().lines().findFirst().orElse("");
  }

  private static List<Cell> cellsOf(HBaseRpcController controller) throws IOException {
    List<Cell> cells = new ArrayList<>();
    for (CellScanner scanner = controller.cellScanner(); scanner != null && scanner.advance(); ) {
      Cell cell = scanner.current();
      // The server uses a request's buffer again.
      cells.add(KeyValueUtil.copyToNewKeyValue(cell));
    }
    return cells;
  }

  @Override
  public EmptyResponseProto ping(RpcController controller, EmptyRequestProto request) {
    return NOTHING;
  }

  /** Adds the first cell to the text as Java reads it, and sends all cells back. */
  @Override
  public EchoResponseProto echo(RpcController controller, EchoRequestProto request) throws ServiceException {
    try {
      List<Cell> cells = cellsOf((HBaseRpcController) controller);
      ((HBaseRpcController) controller).setCellScanner(cells.isEmpty() ? null : CellUtil.createCellScanner(cells));
      String first = cells.isEmpty() ? ""
          : ", " + Cluster.show(cells.get(0)) + " at " + cells.get(0).getTimestamp() + " " + cells.get(0).getType();
      return EchoResponseProto.newBuilder().setMessage(request.getMessage() + first).build();
    } catch (IOException failure) {
      throw new ServiceException(failure);
    }
  }

  @Override
  public EmptyResponseProto error(RpcController controller, EmptyRequestProto request) throws ServiceException {
    throw new ServiceException(new DoNotRetryIOException("as requested"));
  }

  @Override
  public EmptyResponseProto pause(RpcController controller, PauseRequestProto request) {
    gate.acquireUninterruptibly();
    return NOTHING;
  }

  /** The call's user, priority and timeout. */
  @Override
  public AddrResponseProto addr(RpcController controller, EmptyRequestProto request) {
    var call = RpcServer.getCurrentCall().get();
    String user = call.getRequestUser().map(User::getUGI)
        .map(it -> it.getUserName() + (it.getRealUser() == null ? "" : "/" + it.getRealUser().getUserName())).orElse("");
    return AddrResponseProto.newBuilder().setAddr(user + " " + call.getPriority() + " " + call.getTimeout()).build();
  }
}
