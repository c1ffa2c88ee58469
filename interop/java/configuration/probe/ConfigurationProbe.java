package probe;

import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.DFSUtilClient;
import org.apache.hadoop.hdfs.HDFSPolicyProvider;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.NameNodeProxiesClient;
import org.apache.hadoop.hdfs.protocol.ClientProtocol;
import org.apache.hadoop.hdfs.server.namenode.ha.HAProxyFactory;
import org.apache.hadoop.security.KerberosInfo;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.log4j.Level;
import org.apache.log4j.Logger;

/** Answers each line of its input, a folder, a type and a key, with what Hadoop reads there, in hexadecimal. */
public class ConfigurationProbe {
  public static void main(String[] args) throws Exception {
    Logger.getRootLogger().setLevel(Level.OFF);
    HdfsConfiguration.init();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      String[] question = line.split("\t");
      String answer;
      // The launch scripts put HADOOP_CONF_DIR on the class path, and that decides where includes are found.
      try (URLClassLoader folder = new URLClassLoader(new URL[] {new File(question[0]).toURI().toURL()}, null)) {
        Configuration conf = new Configuration(false);
        conf.setClassLoader(folder);
        conf.addResource("core-site.xml");
        conf.addResource("hdfs-site.xml");
        Object value = read(conf, question[1], question[2]);
        answer = value == null ? "(unset)" : value.toString();
      } catch (RuntimeException | IOException refusal) {
        answer = "(refused)";
      }
      System.out.println("answer " + HexFormat.of().formatHex(answer.getBytes(StandardCharsets.UTF_8)));
    }
  }

  private static Object read(Configuration conf, String type, String key) throws IOException {
    switch (type) {
      case "Text":
        return conf.getTrimmed(key);
      case "List":
        return String.join("|", conf.getTrimmedStringCollection(key));
      case "Bool":
        boolean value = conf.getBoolean(key, true);
        return value == conf.getBoolean(key, false) ? value : null;
      case "Int":
        return conf.getLong(key, 0);
      case "Seconds":
        return conf.getTimeDuration(key, 0, TimeUnit.SECONDS, TimeUnit.NANOSECONDS);
      case "ClientPrincipals":
        return Stream.of(new HDFSPolicyProvider().getServices()).map(service -> {
          KerberosInfo info = service.getProtocol().getAnnotation(KerberosInfo.class);
          return service.getServiceKey() + "=" + (info == null ? "" : info.clientPrincipal());
        }).collect(Collectors.joining(" "));
      case "NameNodes":
        // The files are read from the folder first, and then the providers are found on the class path.
        conf.size();
        conf.setClassLoader(ConfigurationProbe.class.getClassLoader());
        return new NameNodes().of(conf, URI.create(key));
      default:
        throw new AssertionError(type);
    }
  }

  /** Notes each server that a proxy provider asks for while it fails over. It calls none of them. */
  private static class NameNodes extends NameNodeProxiesClient implements HAProxyFactory<ClientProtocol> {
    private final Set<String> servers = new LinkedHashSet<>();

    String of(Configuration conf, URI uri) throws IOException {
      var provider = createFailoverProxyProvider(conf, uri, ClientProtocol.class, true, null, this);
      if (provider == null) {
        createProxy(conf, DFSUtilClient.getNNAddress(uri), ClientProtocol.class, null, false);
      }
      for (int failovers = 0; provider != null && failovers < 8; failovers++) {
        provider.performFailover(provider.getProxy().proxy);
      }
      return String.join(", ", servers);
    }

    @Override
    public ClientProtocol createProxy(Configuration conf, InetSocketAddress server, Class<ClientProtocol> protocol,
        UserGroupInformation user, boolean withRetries) {
      servers.add(server.getHostString() + ":" + server.getPort());
      return null;
    }

    @Override
    public ClientProtocol createProxy(Configuration conf, InetSocketAddress server, Class<ClientProtocol> protocol,
        UserGroupInformation user, boolean withRetries, AtomicBoolean fallsBack) {
      return createProxy(conf, server, protocol, user, withRetries);
    }
  }
}
