package demo;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.util.Bytes;

/** Java's table client with its default settings, which finds its way from the server args[0] without ZooKeeper. */
public class TableClient {
  public static void main(String[] args) {
    Commands.serve(() -> {
      Connection connection = connect(args[0]);
      return words -> count(connection, words[1]);
    });
  }

  static Connection connect(String address) throws IOException {
    Configuration conf = HBaseConfiguration.create();
    conf.set("hbase.client.registry.impl", "org.apache.hadoop.hbase.client.RpcConnectionRegistry");
    conf.set("hbase.client.bootstrap.servers", address);
    return ConnectionFactory.createConnection(conf);
  }

  static String get(Connection connection, String table, String row) throws IOException {
    return Cluster.show(connection.getTable(TableName.valueOf(table)).get(new Get(Bytes.toBytes(row))).rawCells()[0]);
  }

  /** Scans a table, and gives the number of its cells and of the bytes of their values. */
  private static String count(Connection connection, String table) throws IOException {
    long cells = 0;
    long bytes = 0;
    try (ResultScanner scanner = connection.getTable(TableName.valueOf(table)).getScanner(new Scan())) {
      for (Result result : scanner) {
        for (Cell cell : result.rawCells()) {
          cells++;
          bytes += cell.getValueLength();
        }
      }
    }
    return cells + " " + bytes;
  }
}
