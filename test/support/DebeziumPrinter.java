// Prints each of Debezium's records as a line of its topic, key and value, with tabs between them.
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;

public class DebeziumPrinter {
  public static void main(String[] args) throws Exception {
    var settings = new Properties();
    settings.load(Files.newBufferedReader(Path.of(args[0])));
    var out = new java.io.PrintStream(System.out, true, "UTF-8");
    DebeziumEngine.create(Json.class)
        .using(settings)
        .notifying(event -> out.println("record\t" + event.destination() + "\t" + event.key() + "\t" + event.value()))
        .build()
        .run();
  }
}
