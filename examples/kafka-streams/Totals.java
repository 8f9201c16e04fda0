import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.OffsetDateTime;
import java.util.Map;
import java.util.Objects;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.WindowedSerdes;

/** Two tables from the orders: what each customer owes, and how many orders each category had in each hour. */
public class Totals {
  static final ObjectMapper JSON = new ObjectMapper();
  static final Duration HOUR = Duration.ofHours(1);

  public static void main(String[] args) {
    String prefix = variable("PREFIX");
    StreamsBuilder builder = new StreamsBuilder();
    KStream<String, JsonNode> orders = builder
        .stream(prefix + ".orders", Consumed.with(Serdes.String(), Serdes.String())
            .withTimestampExtractor((record, previous) -> placed(parse((String) record.value()))))
        .mapValues(Totals::parse);

    // A row that leaves the filter is written as a tombstone.
    orders.map((key, order) -> KeyValue.pair(order.get("customer").asText(), Math.round(order.get("amount").asDouble() * 100)))
        .groupByKey(Grouped.with(Serdes.String(), Serdes.Long()))
        .reduce(Long::sum)
        .filter((customer, cents) -> cents > 0)
        .toStream()
        .to(prefix + ".balances", Produced.with(Serdes.String(), Serdes.Long()));

    // Streams drops an order with no category, and one that comes after the grace period.
    orders.map((key, order) -> KeyValue.pair(order.get("category").textValue(), ""))
        .groupByKey(Grouped.with(Serdes.String(), Serdes.String()))
        .windowedBy(TimeWindows.ofSizeAndGrace(HOUR, Duration.ofDays(7)))
        .count()
        .toStream()
        .to(prefix + ".hourly", Produced.with(WindowedSerdes.timeWindowedSerdeFrom(String.class, HOUR.toMillis()), Serdes.Long()));

    KafkaStreams streams = new KafkaStreams(builder.build(), new StreamsConfig(Map.of(
        "application.id", prefix + ".totals",
        "bootstrap.servers", variable("KAFKA"),
        "processing.guarantee", "exactly_once_v2",
        "state.dir", "state")));
    Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
    streams.start();
  }

  static long placed(JsonNode order) {
    return OffsetDateTime.parse(order.get("placed").asText()).toInstant().toEpochMilli();
  }

  static JsonNode parse(String text) {
    try {
      return JSON.readTree(text);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  static String variable(String name) {
    return Objects.requireNonNull(System.getenv(name), "Set the environment variable " + name);
  }
}
