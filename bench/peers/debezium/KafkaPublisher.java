// Hands each of Debezium's events to Kafka's own producer. As in Kafka Connect, nothing waits for a batch's
// acknowledgements: only the producer's buffer holds the engine back.
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.JsonByteArray;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

public class KafkaPublisher {
  /** The arguments are the engine's properties file, the producer's, and the topic. */
  public static void main(String[] args) throws Exception {
    var topic = args[2];
    var producer = new KafkaProducer<>(read(args[1]), new ByteArraySerializer(), new ByteArraySerializer());
    producer.partitionsFor(topic);

    DebeziumEngine.create(JsonByteArray.class)
        .using(read(args[0]))
        .using((success, message, error) -> fail(new IllegalStateException(message, error)))
        .using(new DebeziumEngine.ConnectorCallback() {
          @Override
          public void taskStarted() {
            System.out.println("ready");
          }
        })
        .notifying((events, committer) -> {
          if (events.isEmpty()) return;
          for (var event : events) {
            producer.send(new ProducerRecord<>(topic, event.key(), event.value()), (written, error) -> {
              if (error != null) fail(error);
            });
          }
          // The last event's offset covers the others.
          committer.markProcessed(events.get(events.size() - 1));
          committer.markBatchFinished();
        })
        .build()
        .run();
  }

  private static Properties read(String file) throws Exception {
    var settings = new Properties();
    settings.load(Files.newBufferedReader(Path.of(file)));
    return settings;
  }

  private static void fail(Throwable error) {
    error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
