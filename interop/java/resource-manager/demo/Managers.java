package demo;

import java.io.*;
import java.net.InetSocketAddress;
import java.util.*;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.ha.HAServiceProtocol.*;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.yarn.api.ApplicationClientProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.GetDelegationTokenRequest;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.conf.*;
import org.apache.hadoop.yarn.server.resourcemanager.*;
import org.apache.hadoop.yarn.util.ConverterUtils;

/** The HA pair of ResourceManagers in yarn-site.xml, in one JVM. It obeys one command a line. */
public class Managers {
  public static void main(String[] args) throws Exception {
    DefaultMetricsSystem.setMiniClusterMode(true);
    Map<String, ResourceManager> managers = new HashMap<>();
    for (String id : HAUtil.getRMHAIds(new YarnConfiguration())) {
      // Only RPC is tested, and the web pages take most of the time to start.
      ResourceManager manager = new ResourceManager() {
        @Override
        protected void startWepApp() {}
      };
      manager.init(confOf(id));
      manager.start();
      managers.put(id, manager);
    }
    System.out.println("answer: started");

    StateChangeRequestInfo request = new StateChangeRequestInfo(RequestSource.REQUEST_BY_USER);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ");
      RMContext context = managers.get(words[1]).getRMContext();
      Object answer = "done";
      switch (words[0]) {
        case "activate" -> context.getRMAdminService().transitionToActive(request);
        case "demote" -> context.getRMAdminService().transitionToStandby(request);
        // What two timers do, half a minute apart at the soonest.
        case "roll-key" -> roll(context, "rollMasterKey");
        case "drop-old-key" -> roll(context, "activateNextMasterKey");
        case "addresses" -> answer = addresses(confOf(words[1]));
        case "fetch-token" -> fetchToken(words[2]);
        default -> throw new IllegalArgumentException(line);
      }
      System.out.println("answer: " + answer);
    }
    System.exit(0);
  }

  static YarnConfiguration confOf(String id) {
    YarnConfiguration conf = new YarnConfiguration();
    conf.set(YarnConfiguration.RM_HA_ID, id);
    return conf;
  }

  static void roll(RMContext context, String step) throws Exception {
    var method = context.getAMRMTokenSecretManager().getClass().getDeclaredMethod(step);
    method.setAccessible(true);
    method.invoke(context.getAMRMTokenSecretManager());
  }

  /** Saves a delegation token as Java's client labels it, with the addresses of both. */
  static void fetchToken(String file) throws Exception {
    YarnConfiguration conf = new YarnConfiguration();
    ApplicationClientProtocol client = ClientRMProxy.createRMProxy(conf, ApplicationClientProtocol.class);
    var issued = client.getDelegationToken(GetDelegationTokenRequest.newInstance("nn")).getRMDelegationToken();
    var token = ConverterUtils.convertFromYarn(issued, ClientRMProxy.getRMDelegationTokenService(conf));
    Credentials credentials = new Credentials();
    credentials.addToken(token.getService(), token);
    credentials.writeTokenStorageFile(new Path("file://" + file), conf);
  }

  /** Where Java's client would call the four services. */
  static String addresses(YarnConfiguration conf) {
    List<String> all = new ArrayList<>();
    for (String key :
        List.of("address:8032", "scheduler.address:8030", "admin.address:8033", "resource-tracker.address:8031")) {
      String[] parts = key.split(":");
      InetSocketAddress address =
          conf.getSocketAddr("yarn.resourcemanager." + parts[0], "0.0.0.0:" + parts[1], Integer.parseInt(parts[1]));
      all.add(address.getHostString() + ":" + address.getPort());
    }
    return String.join(" ", all);
  }
}
