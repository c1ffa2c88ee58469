package demo;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ipc.ProtobufRpcEngine2;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.ipc.TestRpcBase.TestRpcService;
import org.apache.hadoop.ipc.protobuf.TestProtos.SleepRequestProto;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.thirdparty.protobuf.ServiceException;

/**
 * {@code TwoUsers PORT CONNECTIONS CALLERS METHOD_MS WARM_UP_MS ROUND_MS}: a polite user with one caller, beside a heavy
 * one. After each round it prints the polite user's median in microseconds, alone and now, and the heavy user's calls a
 * second.
 */
public class TwoUsers {
  private static final Configuration CONF = new Configuration();

  public static void main(String[] args) throws Exception {
    int[] numbers = Arrays.stream(args).mapToInt(Integer::parseInt).toArray();
    int port = numbers[0], connections = numbers[1], callers = numbers[2], warmUp = numbers[4], round = numbers[5];
    SleepRequestProto request = SleepRequestProto.newBuilder().setMilliSeconds(numbers[3]).build();
    RPC.setProtocolEngine(CONF, TestRpcService.class, ProtobufRpcEngine2.class);
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
      failure.printStackTrace();
      System.exit(1);
    });

    // Under another name, or the scheduler would remember the polite user as one who made all the calls.
    TestRpcService early = connect(port, "early");
    medianMicros(early, request, warmUp / 3);
    long alone = medianMicros(early, request, round);

    List<TestRpcService> heavy = new ArrayList<>();
    while (heavy.size() < connections) {
      heavy.add(connect(port, "heavy"));
    }
    AtomicLong answered = new AtomicLong();
    for (int caller = 0; caller < callers; caller++) {
      TestRpcService service = heavy.get(caller % connections);
      new Thread(() -> {
        while (true) {
          call(service, request);
          answered.incrementAndGet();
        }
      }).start();
    }

    TestRpcService polite = connect(port, "polite");
    medianMicros(polite, request, warmUp);
    while (true) {
      long before = answered.get(), start = System.nanoTime();
      long beside = medianMicros(polite, request, round);
      double rate = (answered.get() - before) * 1e9 / (System.nanoTime() - start);
      System.out.println("measured " + alone + " " + beside + " " + rate);
    }
  }

  /** Each UserGroupInformation has a connection of its own, whatever its name. */
  private static TestRpcService connect(int port, String user) throws IOException {
    return RPC.getProxy(TestRpcService.class, RPC.getProtocolVersion(TestRpcService.class),
        new InetSocketAddress("127.0.0.1", port), UserGroupInformation.createRemoteUser(user), CONF,
        NetUtils.getDefaultSocketFactory(CONF));
  }

  private static long medianMicros(TestRpcService service, SleepRequestProto request, int millis) {
    List<Long> times = new ArrayList<>();
    long end = System.nanoTime() + millis * 1_000_000L;
    do {
      long start = System.nanoTime();
      call(service, request);
      times.add((System.nanoTime() - start) / 1000);
    } while (System.nanoTime() - end < 0);
    Collections.sort(times);
    return times.get(times.size() / 2);
  }

  private static void call(TestRpcService service, SleepRequestProto request) {
    try {
      service.sleep(null, request);
    } catch (ServiceException failure) {
      throw new IllegalStateException(failure);
    }
  }
}
