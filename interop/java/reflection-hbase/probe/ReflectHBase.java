package probe;

import org.apache.hadoop.hbase.security.SecurityInfo;
import org.apache.hbase.thirdparty.com.google.protobuf.Descriptors.*;

/** As {@link Reflect}, for HBase's services. */
public class ReflectHBase {
  public static void main(String[] args) throws Exception {
    for (Class<?> type : Reflect.classes(args[0], "hbase-protocol-shaded", "$BlockingInterface.class")) {
      ServiceDescriptor service = (ServiceDescriptor) Reflect.call(null, type.getEnclosingClass(), "getDescriptor");
      SecurityInfo info = SecurityInfo.getInfo(service.getName());
      String security =
          info == null ? "- - -" : String.join(",", info.getServerPrincipals()) + " - " + info.getTokenKind();
      System.out.println(service.getName() + " - " + service.getFullName() + " " + security);
      for (MethodDescriptor method : service.getMethods()) {
        System.out.println(service.getName() + " " + method.getName());
      }
      Reflect.save(service.getFile(), args[1]);
    }
  }
}
