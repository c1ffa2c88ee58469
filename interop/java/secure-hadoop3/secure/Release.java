package secure;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.security.authentication.util.KerberosName;
import org.apache.hadoop.security.authorize.PolicyProvider;

/** What {@link SecurePeer} does in Hadoop 3's own way. */
class Release {
  static Server server(Vault vault, Configuration conf, VaultTokens tokens) throws IOException {
    return new RPC.Builder(conf).setProtocol(Vault.class).setInstance(vault).setBindAddress("127.0.0.1").setPort(0)
        .setNumHandlers(2).setSecretManager(tokens).build();
  }

  static void enforce(Server server, Configuration conf, PolicyProvider policy) {
    server.refreshServiceAclWithLoadedConfiguration(conf, policy);
  }

  static String shortName(String mechanism, String rules, String principal) {
    String before = KerberosName.getRules();
    try {
      KerberosName.setRuleMechanism(mechanism);
      KerberosName.setRules(rules);
      return new KerberosName(principal).getShortName();
    } catch (IOException | IndexOutOfBoundsException refused) {
      return "refused";
    } finally {
      KerberosName.setRuleMechanism(KerberosName.DEFAULT_MECHANISM);
      KerberosName.setRules(before);
    }
  }
}
