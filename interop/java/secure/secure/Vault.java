package secure;

import java.io.IOException;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.ipc.VersionedProtocol;
import org.apache.hadoop.security.KerberosInfo;
import org.apache.hadoop.security.token.TokenInfo;

@KerberosInfo(serverPrincipal = Vault.PRINCIPAL_KEY, clientPrincipal = "vault.client.principal")
@TokenInfo(VaultTokens.Selector.class)
public interface Vault extends VersionedProtocol {
  long versionID = 1;
  String PRINCIPAL_KEY = "vault.principal";

  /** The caller's short name, and how it authenticated. */
  String whoami() throws IOException;

  BytesWritable echo(BytesWritable bytes) throws IOException;

  /** Returns when the test says so. */
  void hold() throws IOException;
}
