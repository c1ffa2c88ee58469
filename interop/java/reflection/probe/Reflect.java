package probe;

import java.io.*;
import java.lang.annotation.Annotation;
import java.lang.reflect.*;
import java.nio.file.*;
import java.util.*;
import java.util.jar.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.security.*;
import org.apache.hadoop.security.token.*;

/**
 * Prints what Hadoop's own code says of each protocol in the jars of args[0], and writes each descriptor that they use
 * to the folder args[1]. The protobuf classes differ between releases, so they are reached by reflection.
 */
public class Reflect {
  public static void main(String[] args) throws Exception {
    for (Class<?> type : classes(args[0], "hadoop-", "PB.class")) {
      // The first is its own: one interface of YARN also extends another protocol's service.
      if (type.isInterface() && type.getInterfaces().length > 0 && isBlocking(type.getInterfaces()[0])) {
        describe(type, call(null, type.getInterfaces()[0].getEnclosingClass(), "getDescriptor"), args[1]);
      }
    }
  }

  static void describe(Class<?> type, Object service, String folder) throws Exception {
    Configuration conf = new Configuration();
    String name = RPC.getProtocolName(type);
    KerberosInfo kerberos = SecurityUtil.getKerberosInfo(type, conf);
    System.out.println(String.join(" ", name, "" + RPC.getProtocolVersion(type), (String) call(service, "getFullName"),
        orDash(kerberos == null ? null : kerberos.serverPrincipal()),
        orDash(kerberos == null ? null : kerberos.clientPrincipal()),
        orDash(tokenKind(SecurityUtil.getTokenInfo(type, conf)))));

    Class<?> plain = load(name.replaceAll("PB$", ""));
    plain = plain != null ? plain : load(type.getName().replaceAll("PB$", ""));
    for (Object method : (List<?>) call(service, "getMethods")) {
      Set<String> marks = new HashSet<>();
      for (Method twin : plain == null ? new Method[0] : plain.getMethods()) {
        if (twin.getName().equals(call(method, "getName"))) {
          marks.add(marks(twin));
        }
      }
      System.out.println(name + " " + call(method, "getName") + (marks.size() == 1 ? marks.iterator().next() : ""));
    }
    save(call(service, "getFile"), folder);
  }

  static String marks(Method method) throws Exception {
    Set<String> marks = new TreeSet<>();
    for (Annotation annotation : method.getAnnotations()) {
      String name = annotation.annotationType().getSimpleName();
      if (name.matches("Idempotent|AtMostOnce|ReadOnly")) {
        boolean isActiveOnly =
            name.equals("ReadOnly") && (Boolean) call(annotation, annotation.annotationType(), "activeOnly");
        marks.add(" " + name + (isActiveOnly ? "(activeOnly)" : ""));
      }
    }
    return String.join("", marks);
  }

  /** The kind of the token that the selector picks from one of each kind. */
  @SuppressWarnings({"rawtypes", "unchecked"})
  static String tokenKind(TokenInfo info) throws Exception {
    if (info == null) {
      return null;
    }
    Text service = new Text("host:1");
    List tokens = new ArrayList<>();
    for (TokenIdentifier identifier : ServiceLoader.load(TokenIdentifier.class)) {
      tokens.add(new Token<>(new byte[0], new byte[0], identifier.getKind(), service));
    }
    return ((TokenSelector) info.value().newInstance()).selectToken(service, tokens).getKind().toString();
  }

  public static void save(Object file, String folder) throws Exception {
    String name = ((String) call(file, "getName")).replace('/', '_');
    Files.write(Paths.get(folder, name), (byte[]) call(call(file, "toProto"), "toByteArray"));
    for (Object imported : (List<?>) call(file, "getDependencies")) {
      save(imported, folder);
    }
  }

  public static List<Class<?>> classes(String folder, String jarPrefix, String ending) throws Exception {
    List<Class<?>> classes = new ArrayList<>();
    for (File file : new File(folder).listFiles((dir, name) -> name.startsWith(jarPrefix))) {
      try (JarFile jar = new JarFile(file)) {
        jar.stream().map(JarEntry::getName).filter(name -> name.endsWith(ending))
            .forEach(name -> classes.add(load(name.replace(".class", "").replace('/', '.'))));
      }
    }
    return classes;
  }

  public static Object call(Object target, String method) throws Exception {
    return call(target, target.getClass(), method);
  }

  public static Object call(Object target, Class<?> type, String method) throws Exception {
    return type.getMethod(method).invoke(target);
  }

  public static String orDash(String text) {
    return text == null || text.isEmpty() ? "-" : text;
  }

  static boolean isBlocking(Class<?> type) {
    return type.getSimpleName().equals("BlockingInterface");
  }

  static Class<?> load(String name) {
    try {
      return Class.forName(name, false, Reflect.class.getClassLoader());
    } catch (ClassNotFoundException absent) {
      return null;
    }
  }
}
