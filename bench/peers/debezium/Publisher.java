// Publishes each of Debezium's events to MQTT. The window stays full across batches: waiting for a batch's
// acknowledgements before marking it done would be safer, and slower.
import com.hivemq.client.mqtt.datatypes.MqttQos;
import com.hivemq.client.mqtt.datatypes.MqttTopic;
import com.hivemq.client.mqtt.mqtt5.Mqtt5Client;
import com.hivemq.client.mqtt.mqtt5.message.publish.Mqtt5Publish;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.JsonByteArray;
import io.reactivex.processors.UnicastProcessor;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import java.util.concurrent.Semaphore;

public class Publisher {
  /** The arguments are the engine's properties file, the broker's port, the topic, the QoS and the window. */
  public static void main(String[] args) throws Exception {
    var settings = new Properties();
    settings.load(Files.newBufferedReader(Path.of(args[0])));
    var topic = MqttTopic.of(args[2]);
    var qos = MqttQos.fromCode(Integer.parseInt(args[3]));
    var window = new Semaphore(Integer.parseInt(args[4]));

    var broker = Mqtt5Client.builder().serverHost("127.0.0.1").serverPort(Integer.parseInt(args[1])).buildRx();
    broker.connectWith().noKeepAlive().applyConnect().blockingGet();
    // One stream of messages costs less than a future for each, and lets the client gather its writes.
    UnicastProcessor<Mqtt5Publish> outgoing = UnicastProcessor.create();
    broker.publish(outgoing).subscribe(result -> {
      result.getError().ifPresent(Publisher::fail);
      window.release();
    }, Publisher::fail);

    DebeziumEngine.create(JsonByteArray.class)
        .using(settings)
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
            window.acquire();
            outgoing.onNext(Mqtt5Publish.builder().topic(topic).qos(qos).payload(ByteBuffer.wrap(event.value())).build());
          }
          // The last event's offset covers the others.
          committer.markProcessed(events.get(events.size() - 1));
          committer.markBatchFinished();
        })
        .build()
        .run();
  }

  private static void fail(Throwable error) {
    error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
