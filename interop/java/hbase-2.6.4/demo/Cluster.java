package demo;

import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.LocalHBaseCluster;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.regionserver.RSRpcServices;
import org.apache.hadoop.hbase.security.User;
import org.apache.hadoop.hbase.security.token.ClientTokenUtil;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.zookeeper.MiniZooKeeperCluster;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * ZooKeeper, a master and two region servers, with their files in the folder args[0]. Further arguments are settings,
 * as KEY=VALUE. Tables have the one family "f".
 */
public class Cluster implements Commands {
  private static final int SERVERS = 2;
  private static final byte[] FAMILY = toBytes("f");

  private final Configuration conf = HBaseConfiguration.create();
  private final LocalHBaseCluster cluster;
  private final Connection connection;
  private final Admin admin;

  public static void main(String[] args) {
    Commands.serve(() -> new Cluster(new File(args[0]).getAbsoluteFile(), Arrays.copyOfRange(args, 1, args.length)));
  }

  private Cluster(File folder, String[] settings) throws Exception {
    DefaultMetricsSystem.setMiniClusterMode(true);
    for (String key : List.of("zookeeper.quorum", "zookeeper.property.clientPortAddress", "master.hostname",
        "master.ipc.address", "unsafe.regionserver.hostname", "regionserver.ipc.address")) {
      conf.set("hbase." + key, "127.0.0.1");
    }
    for (String role : List.of("hbase.master", "hbase.regionserver")) {
      conf.setInt(role + ".port", 0);
      conf.setInt(role + ".info.port", -1);
    }
    conf.set("hbase.tmp.dir", folder.getAbsolutePath());
    conf.set("hbase.rootdir", "file://" + new File(folder, "hbase").getAbsolutePath());
    conf.setBoolean("hbase.unsafe.stream.capability.enforce", false);
    // No session or lease may expire on a busy machine. A session lasts at most 20 ticks.
    conf.setInt("zookeeper.session.timeout", 600_000);
    conf.setInt("hbase.client.scanner.timeout.period", 600_000);
    conf.setInt("hbase.regionserver.msginterval", 500);
    conf.setInt("hbase.master.wait.on.regionservers.interval", 200);
    conf.setInt("hbase.master.wait.on.regionservers.mintostart", SERVERS);
    conf.setInt("hbase.master.wait.on.regionservers.maxtostart", SERVERS);
    conf.setInt("hbase.master.init.timeout.localHBaseCluster", 600_000);
    conf.setInt("hbase.master.start.timeout.localHBaseCluster", 600_000);
    conf.setInt("hbase.procedure.remote.dispatcher.delay.msec", 10);
    for (String setting : settings) {
      conf.set(setting.split("=", 2)[0], setting.split("=", 2)[1]);
    }
    MiniZooKeeperCluster zoo = new MiniZooKeeperCluster(conf);
    zoo.setTickTime(30_000);
    conf.setInt("hbase.zookeeper.property.clientPort", zoo.startup(new File(folder, "zookeeper")));
    // The master settles which principal it announces before it would log in by itself.
    UserGroupInformation.setConfiguration(conf);
    User.login(conf, "hbase.master.keytab.file", "hbase.master.kerberos.principal", "localhost");
    cluster = new LocalHBaseCluster(conf, 1, SERVERS);
    cluster.startup();
    connection = ConnectionFactory.createConnection(conf);
    admin = connection.getAdmin();
    admin.balancerSwitch(false, true);
    admin.normalizerSwitch(false);
  }

  @Override
  public Object run(String[] words) throws Exception {
    TableName table = words.length > 1 && !words[0].equals("token") ? TableName.valueOf(words[1]) : null;
    byte[] row = words.length > 2 ? toBytes(words[2]) : new byte[0];
    switch (words[0]) {
      case "master":
        return cluster.getActiveMaster().getServerName().getAddress();
      case "where":
        return locate(table, row).getServerName().getAddress();
      case "region":
        return locate(table, row).getRegion().getRegionNameAsString();
      case "create":
        return create(table, Arrays.stream(words, 2, words.length).map(Bytes::toBytes).toArray(byte[][]::new));
      case "disable":
        admin.disableTable(table);
        return "disabled";
      case "put":
        connection.getTable(table).put(new Put(row).addColumn(FAMILY, toBytes(words[3]), toBytes(words[4])));
        return "stored";
      case "fill":
        return fill(table, Integer.parseInt(words[2]), Integer.parseInt(words[3]), Integer.parseInt(words[4]));
      case "scan":
        return scan(table);
      case "move":
        return move(table, row);
      case "split":
        return split(table, row);
      case "drop-scanners":
        return dropScanners();
      case "token":
        return saveToken(words[1]);
      default:
        throw new IllegalArgumentException(words[0]);
    }
  }

  private String create(TableName table, byte[][] splits) throws IOException {
    if (!List.of(admin.listNamespaces()).contains(table.getNamespaceAsString())) {
      admin.createNamespace(NamespaceDescriptor.create(table.getNamespaceAsString()).build());
    }
    var descriptor = TableDescriptorBuilder.newBuilder(table).setColumnFamily(ColumnFamilyDescriptorBuilder.of(FAMILY));
    if (splits.length == 0) {
      admin.createTable(descriptor.build());
    } else {
      admin.createTable(descriptor.build(), splits);
    }
    return "created";
  }

  /** Rows "000000" and on, with columns "0" and on. A value is its row's key, padded with dots to a size. */
  private String fill(TableName table, int rows, int columns, int size) throws IOException {
    List<Put> puts = new ArrayList<>();
    for (int index = 0; index < rows; index++) {
      String key = String.format("%06d", index);
      Put put = new Put(toBytes(key));
      for (int column = 0; column < columns; column++) {
        put.addColumn(FAMILY, toBytes(Integer.toString(column)), toBytes(key + ".".repeat(size - key.length())));
      }
      puts.add(put);
      if (puts.size() == 2000 || index == rows - 1) {
        connection.getTable(table).put(puts);
        puts.clear();
      }
    }
    admin.flush(table);
    return "filled";
  }

  /** Every cell as Java's client reads it, with ";" after each. */
  private String scan(TableName table) throws IOException {
    StringBuilder cells = new StringBuilder();
    for (Result result : connection.getTable(table).getScanner(new Scan())) {
      for (Cell cell : result.rawCells()) {
        cells.append(show(cell)).append(';');
      }
    }
    return cells.toString();
  }

  static String show(Cell cell) {
    return String.format("%s %s:%s %s", Bytes.toString(CellUtil.cloneRow(cell)),
        Bytes.toString(CellUtil.cloneFamily(cell)), Bytes.toString(CellUtil.cloneQualifier(cell)),
        Bytes.toString(CellUtil.cloneValue(cell)));
  }

  /** Moves a row's region to the other server, and gives that server's address. */
  private Object move(TableName table, byte[] row) throws Exception {
    HRegionLocation old = locate(table, row);
    var first = cluster.getRegionServer(0).getServerName();
    var other = first.equals(old.getServerName()) ? cluster.getRegionServer(1).getServerName() : first;
    admin.move(old.getRegion().getEncodedNameAsBytes(), other);
    until(() -> locate(table, row).getServerName().equals(other));
    return other.getAddress();
  }

  private String split(TableName table, byte[] row) throws Exception {
    admin.splitRegionAsync(locate(table, row).getRegion().getRegionName(), row).get();
    until(() -> Bytes.equals(locate(table, row).getRegion().getStartKey(), row));
    return "split";
  }

  /** Forgets every open scanner, as a server does when its lease ends. Gives how many there were. */
  private int dropScanners() throws Exception {
    Field field = RSRpcServices.class.getDeclaredField("scanners");
    field.setAccessible(true);
    int count = 0;
    for (int index = 0; index < SERVERS; index++) {
      Map<?, ?> scanners = (Map<?, ?>) field.get(cluster.getRegionServer(index).getRSRpcServices());
      count += scanners.size();
      scanners.clear();
    }
    return count;
  }

  /** Writes a token of the servers' own user to a file, and gives its service. */
  private Object saveToken(String file) throws Exception {
    User user = User.create(UserGroupInformation.getLoginUser());
    ClientTokenUtil.obtainAndCacheToken(connection, user);
    Credentials credentials = user.getUGI().getCredentials();
    credentials.writeTokenStorageFile(new Path("file://" + file), conf);
    return credentials.getAllTokens().iterator().next().getService();
  }

  private HRegionLocation locate(TableName table, byte[] row) throws IOException {
    return connection.getRegionLocator(table).getRegionLocation(row, true);
  }

  /** HBase announces none of these changes. */
  private static void until(Callable<Boolean> condition) throws Exception {
    while (!condition.call()) {
      Thread.sleep(50);
    }
  }
}
