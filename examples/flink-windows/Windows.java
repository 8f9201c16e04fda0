import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.math.BigDecimal;
import java.time.Duration;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.util.Objects;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.WindowedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.triggers.EventTimeTrigger;
import org.apache.flink.streaming.api.windowing.triggers.PurgingTrigger;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Counts clicks in three kinds of window. Each fires again for a late click, and sends one that is too late to a side output. */
public class Windows {
  static final ObjectMapper JSON = new ObjectMapper();

  public record Click(String visitor, String page, BigDecimal paid, long time, String json) {}

  public record Message(String key, String value) {}

  public static void main(String[] args) throws Exception {
    Configuration settings = new Configuration();
    settings.setString("parallelism.default", "1");
    settings.setString("jobmanager.bind-host", "localhost");
    settings.setString("rest.bind-address", "localhost");
    settings.setString("execution.checkpointing.interval", "5s");
    StreamExecutionEnvironment flink = StreamExecutionEnvironment.getExecutionEnvironment(settings);

    KafkaSource<String> source = KafkaSource.<String>builder()
        .setBootstrapServers(variable("KAFKA"))
        .setTopics(variable("PREFIX") + ".clicks")
        .setValueOnlyDeserializer(new SimpleStringSchema())
        .build();
    DataStream<Click> clicks = flink.fromSource(source, WatermarkStrategy.noWatermarks(), "clicks")
        .map(Windows::parse)
        .assignTimestampsAndWatermarks(WatermarkStrategy.<Click>forGenerator(context -> new AfterEachClick())
            .withTimestampAssigner((click, previous) -> click.time()));

    var minutes = TumblingEventTimeWindows.of(Duration.ofMinutes(1));
    var sessions = EventTimeSessionWindows.withGap(Duration.ofSeconds(30));
    count("minutes", "page", clicks.keyBy(Click::page).window(minutes));
    count("deltas", "page", clicks.keyBy(Click::page).window(minutes).trigger(PurgingTrigger.of(EventTimeTrigger.create())));
    count("visits", "visitor", clicks.keyBy(Click::visitor).window(sessions));
    flink.execute();
  }

  /** Writes the firings to the topic NAME, and the clicks that are too late to NAME-late. */
  static void count(String name, String keyField, WindowedStream<Click, String, TimeWindow> windows) {
    OutputTag<Click> tooLate = new OutputTag<>("too-late") {};
    var firings = windows.allowedLateness(Duration.ofMinutes(2)).sideOutputLateData(tooLate).apply(new Totals(keyField));
    firings.sinkTo(sink(name));
    firings.getSideOutput(tooLate).map(click -> new Message(click.visitor(), click.json())).sinkTo(sink(name + "-late"));
  }

  record Totals(String keyField) implements WindowFunction<Click, Message, String, TimeWindow> {
    public void apply(String key, TimeWindow window, Iterable<Click> clicks, Collector<Message> out) {
      long count = 0;
      BigDecimal paid = BigDecimal.ZERO;
      for (Click click : clicks) {
        count++;
        paid = paid.add(click.paid());
      }
      out.collect(new Message(key, JSON.createObjectNode()
          .put(keyField, key)
          .put("window_start", Instant.ofEpochMilli(window.getStart()).toString())
          .put("window_end", Instant.ofEpochMilli(window.getEnd()).toString())
          .put("clicks", count)
          .put("paid", paid)
          .toString()));
    }
  }

  /** Five seconds behind. Flink's own watermarks go by a timer, so which clicks are late would differ from run to run. */
  static class AfterEachClick implements WatermarkGenerator<Click> {
    public void onEvent(Click click, long time, WatermarkOutput output) {
      output.emitWatermark(new Watermark(time - 5000));
    }

    public void onPeriodicEmit(WatermarkOutput output) {}
  }

  static KafkaSink<Message> sink(String name) {
    String topic = variable("PREFIX") + "." + name;
    return KafkaSink.<Message>builder()
        .setBootstrapServers(variable("KAFKA"))
        // The key keeps a window's firings in one partition, and so in order.
        .setRecordSerializer((message, context, time) ->
            new ProducerRecord<>(topic, null, time, message.key().getBytes(UTF_8), message.value().getBytes(UTF_8)))
        // A delta that is written twice is counted twice.
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        .setTransactionalIdPrefix(topic + ".sink")
        .setProperty("transaction.timeout.ms", "900000")
        .build();
  }

  static Click parse(String json) throws IOException {
    JsonNode click = JSON.readTree(json);
    long time = OffsetDateTime.parse(click.get("ts").asText()).toInstant().toEpochMilli();
    return new Click(click.get("visitor").asText(), click.get("page").asText(), click.get("paid").decimalValue(), time, json);
  }

  static String variable(String name) {
    return Objects.requireNonNull(System.getenv(name), "Set the environment variable " + name);
  }
}
