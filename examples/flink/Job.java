import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Runs job.sql on a cluster inside this process, from the latest checkpoint if there is one. */
public class Job {
  public static void main(String[] args) throws Exception {
    Path state = Files.createDirectories(Path.of("state")).toAbsolutePath();
    Configuration settings = new Configuration();
    settings.setString("parallelism.default", "2");
    settings.setString("jobmanager.bind-host", "localhost");
    settings.setString("rest.bind-address", "localhost");
    // The sink commits at each checkpoint, so this is also how far the tables trail the job.
    settings.setString("execution.checkpointing.interval", "5s");
    settings.setString("execution.checkpointing.dir", state.toUri().toString());
    settings.setString("execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION");
    try (var checkpoints = Files.find(state, 3, (path, attributes) -> path.endsWith("_metadata"))) {
      checkpoints.max(Comparator.comparing(path -> path.toFile().lastModified())).ifPresent(latest -> {
        System.out.println("Restoring from " + latest);
        settings.setString("execution.state-recovery.path", latest.toUri().toString());
      });
    }

    String script = Pattern.compile("\\$\\{(\\w+)}").matcher(Files.readString(Path.of("job.sql"))).replaceAll(reference -> {
      String value = System.getenv(reference.group(1));
      if (value == null) throw new IllegalStateException("Set the environment variable " + reference.group(1));
      return Matcher.quoteReplacement(value);
    });
    TableEnvironment tables = TableEnvironment.create(settings);
    for (String statement : script.strip().split("(?m);$")) tables.executeSql(statement).await();
  }
}
