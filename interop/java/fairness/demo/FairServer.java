package demo;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ipc.*;
import org.apache.hadoop.ipc.TestRpcBase.TestRpcService;
import org.apache.hadoop.ipc.protobuf.TestRpcServiceProtos.TestProtobufRpcProto;

/** {@code FairServer PORT HANDLERS}: serves Hadoop's own test service with a FairCallQueue, until its input ends. */
public class FairServer {
  /** As long as hrpc's. With the default, a heavy user fills its level of the queue, and that blocks the reader. */
  private static final int QUEUE = 4096;

  public static void main(String[] args) throws Exception {
    int port = Integer.parseInt(args[0]);
    int handlers = Integer.parseInt(args[1]);
    Configuration conf = new Configuration();
    conf.set("ipc." + port + ".callqueue.impl", FairCallQueue.class.getName());
    conf.set("ipc." + port + ".scheduler.impl", DecayRpcScheduler.class.getName());
    RPC.setProtocolEngine(conf, TestRpcService.class, ProtobufRpcEngine2.class);
    new RPC.Builder(conf)
        .setProtocol(TestRpcService.class)
        .setInstance(TestProtobufRpcProto.newReflectiveBlockingService(new TestRpcBase.PBServerImpl()))
        .setBindAddress("127.0.0.1")
        .setPort(port)
        .setNumHandlers(handlers)
        .setQueueSizePerHandler(QUEUE / handlers)
        .build()
        .start();
    System.out.println("listening on 127.0.0.1:" + port);
    System.in.readAllBytes();
    System.exit(0);
  }
}
