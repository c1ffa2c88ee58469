package secure;

import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.reflect.Proxy;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.security.PrivilegedExceptionAction;
import java.util.concurrent.Semaphore;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.ipc.RemoteException;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.net.StandardSocketFactory;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.SaslRpcServer;
import org.apache.hadoop.security.SecurityUtil;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.authorize.AccessControlList;
import org.apache.hadoop.security.authorize.AuthorizationException;
import org.apache.hadoop.security.authorize.PolicyProvider;
import org.apache.hadoop.security.authorize.ProxyUsers;
import org.apache.hadoop.security.authorize.Service;
import org.apache.hadoop.security.token.Token;

/**
 * A secure server and client in one JVM, which takes a command on each line and answers it with a line that starts
 * with "answer: ". Its arguments are the keytabs of the services and of alice.
 */
public class SecurePeer {
  private static final String PRINCIPAL = "calc/localhost@EXAMPLE.COM";

  private final Configuration conf = new Configuration();
  private final VaultTokens tokens = new VaultTokens();
  private final Semaphore released = new Semaphore(0);
  private final String aliceKeytab;
  private Server server;
  private Token<VaultTokens.Identifier> token;
  private Vault proxy;
  private String actingAs;

  public static void main(String[] args) throws Exception {
    SecurePeer peer = new SecurePeer(args[0], args[1]);
    BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = commands.readLine()) != null; ) {
      String answer;
      try {
        answer = peer.run(line.split("\t"));
      } catch (Exception failure) {
        failure.printStackTrace();
        answer = "failed: " + describe(failure);
      }
      System.out.println("answer: " + answer);
    }
    System.exit(0);
  }

  private SecurePeer(String servicesKeytab, String aliceKeytab) throws IOException {
    this.aliceKeytab = aliceKeytab;
    conf.set("hadoop.security.authentication", "kerberos");
    conf.set(Vault.PRINCIPAL_KEY, PRINCIPAL);
    conf.setInt("ipc.client.connect.max.retries", 0);
    conf.setInt("ipc.ping.interval", 200);
    UserGroupInformation.setConfiguration(conf);
    UserGroupInformation.loginUserFromKeytab(PRINCIPAL, servicesKeytab);
    tokens.startThreads();
  }

  private String run(String[] words) throws Exception {
    // Hadoop 1 turns security off without a word when it cannot read the realm.
    if (!UserGroupInformation.isSecurityEnabled()) {
      throw new IllegalStateException("security is off");
    }
    switch (words[0]) {
      case "set":
        conf.set(words[1], words[2]);
        // Hadoop 1 keeps the protection level in a static field.
        SaslRpcServer.init(conf);
        return "done";
      case "reload":
        UserGroupInformation.setConfiguration(conf);
        return "done";
      case "principal":
        return words.length > 2 ? SecurityUtil.getServerPrincipal(words[1], InetAddress.getByName(words[2]))
            : SecurityUtil.getServerPrincipal(words[1], "");
      case "serve":
        return serve(tokens);
      case "serve-without-tokens":
        return serve(null);
      case "serve-simple":
        conf.set("hadoop.security.authentication", "simple");
        UserGroupInformation.setConfiguration(conf);
        return serve(null);
      case "issue":
        return issue(words[1], words[2]);
      case "cancel":
        tokens.cancelToken(token, "alice");
        return "done";
      case "release":
        released.release();
        return "done";
      case "connect":
        return connect(NetUtils.createSocketAddr(words[1]), words.length > 2 ? words[2] : null);
      case "whoami":
        return proxy.whoami();
      case "echo":
        BytesWritable bytes = new BytesWritable(words[1].repeat(Integer.parseInt(words[2])).getBytes("UTF-8"));
        return bytes.equals(proxy.echo(bytes)) ? "same" : "different";
      case "hold":
        proxy.hold();
        return "done";
      case "serve-guarded":
        return serveGuarded();
      case "connect-as":
        return connectAs(NetUtils.createSocketAddr(words[1]), words[2]);
      case "acl-has":
        return String.valueOf(new AccessControlList(words[1]).isUserAllowed(user(words[2], words[3])));
      case "shorten":
        return Release.shortName(words[1], words[2], words[3]);
      default:
        throw new IllegalArgumentException(words[0]);
    }
  }

  private String serve(VaultTokens manager) throws IOException {
    if (server != null) {
      server.stop();
    }
    server = Release.server(implementation(), conf, manager);
    server.start();
    return "127.0.0.1:" + server.getListenerAddress().getPort();
  }

  /** Serves under the ACL in security.vault.acl and the proxy users that have been set. carol is a teller. */
  private String serveGuarded() throws IOException {
    conf.setBoolean("hadoop.security.authorization", true);
    UserGroupInformation.createUserForTesting("carol", new String[] {"tellers"});
    String address = serve(tokens);
    ProxyUsers.refreshSuperUserGroupsConfiguration(conf);
    Release.enforce(server, conf, new PolicyProvider() {
      @Override
      public Service[] getServices() {
        return new Service[] {new Service("security.vault.acl", Vault.class)};
      }
    });
    return address;
  }

  /** Connects with alice's ticket, as `name`. A refusal is unwrapped as Hadoop's own clients do it. */
  private String connectAs(InetSocketAddress address, String name) throws Exception {
    actingAs = name.equals("alice") ? null : name;
    try {
      return connect(address, null);
    } catch (RemoteException remote) {
      IOException own = remote.unwrapRemoteException(AuthorizationException.class);
      return own.getClass().getSimpleName() + ": " + own.getMessage();
    } finally {
      actingAs = null;
    }
  }

  private static UserGroupInformation user(String name, String realName) {
    UserGroupInformation user = UserGroupInformation.createRemoteUser(name);
    return realName.equals(name) ? user
        : UserGroupInformation.createProxyUser(name, UserGroupInformation.createRemoteUser(realName));
  }

  /** Writes a token file for alice, with a token for `service`. */
  private String issue(String service, String file) throws IOException {
    token = new Token<>(new VaultTokens.Identifier(new Text("alice")), tokens);
    token.setService(new Text(service));
    Credentials credentials = new Credentials();
    credentials.addToken(token.getService(), token);
    try (DataOutputStream out = new DataOutputStream(new FileOutputStream(file))) {
      credentials.writeTokenStorageToStream(out);
    }
    return "done";
  }

  /** Connects with the tokens in `tokenFile` and no ticket, or else with alice's ticket. */
  private String connect(InetSocketAddress address, String tokenFile) throws Exception {
    UserGroupInformation user;
    if (tokenFile == null) {
      user = UserGroupInformation.loginUserFromKeytabAndReturnUGI("alice@EXAMPLE.COM", aliceKeytab);
      user = actingAs == null ? user : UserGroupInformation.createProxyUser(actingAs, user);
    } else {
      user = UserGroupInformation.createRemoteUser("holder");
      Credentials credentials = new Credentials();
      try (DataInputStream in = new DataInputStream(new FileInputStream(tokenFile))) {
        credentials.readTokenStorageStream(in);
      }
      credentials.getAllTokens().forEach(user::addToken);
    }
    if (proxy != null) {
      RPC.stopProxy(proxy);
      proxy = null;
    }
    // Hadoop keeps one client, with the settings of its time, for all socket factories that are equal.
    StandardSocketFactory sockets = new StandardSocketFactory() {
      @Override
      public boolean equals(Object other) {
        return this == other;
      }
    };
    PrivilegedExceptionAction<Object> connect = () -> RPC.getProxy(Vault.class, Vault.versionID, address, conf, sockets);
    proxy = (Vault) user.doAs(connect);
    return proxy.whoami();
  }

  private Vault implementation() {
    return (Vault) Proxy.newProxyInstance(Vault.class.getClassLoader(), new Class<?>[] {Vault.class}, (self, method, args) -> {
      switch (method.getName()) {
        case "whoami":
          UserGroupInformation user = UserGroupInformation.getCurrentUser();
          return user.getShortUserName() + " " + user.getAuthenticationMethod();
        case "echo":
          return args[0];
        case "hold":
          released.acquire();
          return null;
        case "getProtocolVersion":
          return Vault.versionID;
        default:
          return method.invoke(this, args);
      }
    });
  }

  private static String describe(Throwable failure) {
    String text = failure instanceof RemoteException
        ? ((RemoteException) failure).getClassName() + ": " + failure.getMessage()
        : failure.toString();
    return text.replace('\n', ' ') + (failure.getCause() == null ? "" : " <- " + describe(failure.getCause()));
  }
}
