package demo;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.Callable;

/** A peer that takes one command a line, and answers each with "answer: ..." once its effect can be seen. */
interface Commands {
  Object run(String[] words) throws Exception;

  static void serve(Callable<Commands> start) {
    try {
      Commands peer = start.call();
      BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
      for (String line; (line = input.readLine()) != null; ) {
        System.out.println("answer: " + peer.run(line.split(" ")));
      }
    } catch (Throwable failure) {
      failure.printStackTrace();
    }
    // HBase's own threads and shutdown hooks would keep the process alive.
    Runtime.getRuntime().halt(1);
  }
}
