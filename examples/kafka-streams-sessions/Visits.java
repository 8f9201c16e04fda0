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
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.WindowedSerdes;

/** Counts the clicks of each visit. A session that grows or merges gets a tombstone, and a click that is too late is dropped. */
public class Visits {
  static final ObjectMapper JSON = new ObjectMapper();

  public static void main(String[] args) {
    String prefix = variable("PREFIX");
    StreamsBuilder builder = new StreamsBuilder();
    builder
        .stream(prefix + ".clicks", Consumed.with(Serdes.String(), Serdes.String())
            .withTimestampExtractor((record, previous) -> time(parse((String) record.value()))))
        .groupBy((key, click) -> parse(click).get("visitor").asText(), Grouped.with(Serdes.String(), Serdes.String()))
        .windowedBy(SessionWindows.ofInactivityGapAndGrace(Duration.ofSeconds(30), Duration.ofMinutes(2)))
        .count()
        .toStream()
        .to(prefix + ".sessions", Produced.with(WindowedSerdes.sessionWindowedSerdeFrom(String.class), Serdes.Long()));

    KafkaStreams streams = new KafkaStreams(builder.build(), new StreamsConfig(Map.of(
        "application.id", prefix + ".visits",
        "bootstrap.servers", variable("KAFKA"),
        "processing.guarantee", "exactly_once_v2",
        // With a cache, which of a session's changes are written would differ from run to run.
        "statestore.cache.max.bytes", 0,
        "state.dir", "state")));
    Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
    streams.start();
  }

  static long time(JsonNode click) {
    return OffsetDateTime.parse(click.get("ts").asText()).toInstant().toEpochMilli();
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
