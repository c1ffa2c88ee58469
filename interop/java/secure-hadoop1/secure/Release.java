package secure;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.security.authorize.PolicyProvider;
import org.apache.hadoop.security.authorize.ServiceAuthorizationManager;

/** What {@link SecurePeer} does in Hadoop 1's own way. */
class Release {
  static Server server(Vault vault, Configuration conf, VaultTokens tokens) throws IOException {
    return RPC.getServer(vault, "127.0.0.1", 0, 2, false, conf, tokens);
  }

  static void enforce(Server server, Configuration conf, PolicyProvider policy) {
    ServiceAuthorizationManager.refresh(conf, policy);
  }

  static String shortName(String mechanism, String rules, String principal) {
    throw new UnsupportedOperationException("hrpc follows Hadoop 3's rules");
  }
}
