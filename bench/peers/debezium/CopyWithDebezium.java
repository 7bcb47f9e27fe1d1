import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.RecordChangeEvent;
import io.debezium.engine.format.ChangeEventFormat;
import java.io.File;
import java.sql.DriverManager;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.util.JsonUtil;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Runs Debezium's engine until it has caught up, and commits each table once. The argument is a
 * JSON file with the properties of the `engine` and of the `catalog`.
 *
 * <p>The engine never ends by itself. So once it is reading, a message is written to the source's
 * log, and whatever comes before that message is the backlog.
 */
public final class CopyWithDebezium {
  private final Properties settings = new Properties();
  private final JdbcCatalog catalog = new JdbcCatalog();
  private final Map<String, IcebergWriter> writers = new HashMap<>();
  private final String marker = UUID.randomUUID().toString();
  private final CompletableFuture<Void> caughtUp = new CompletableFuture<>();
  private boolean isMarked;

  public static void main(String[] arguments) {
    try {
      new CopyWithDebezium().run(new File(arguments[0]));
    } catch (Exception error) {
      error.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  private void run(File file) throws Exception {
    var job = JsonUtil.mapper().readTree(file);
    settings.putAll(JsonUtil.getStringMap("engine", job));
    catalog.setConf(new Configuration());
    catalog.initialize("peer", JsonUtil.getStringMap("catalog", job));
    // As `Connect`, events are handed over without being serialized.
    try (var engine =
        DebeziumEngine.create(ChangeEventFormat.of(Connect.class))
            .using(settings)
            .notifying(this::consume)
            .using(this::ended)
            .build()) {
      new Thread(engine).start();
      caughtUp.get();
    }
  }

  private void ended(boolean isSuccess, String message, Throwable cause) {
    caughtUp.completeExceptionally(new IllegalStateException(message, cause));
  }

  private void consume(
      List<RecordChangeEvent<SourceRecord>> events,
      DebeziumEngine.RecordCommitter<RecordChangeEvent<SourceRecord>> committer) {
    try {
      if (!isMarked && !events.isEmpty()) markTheEnd();
      for (var event : events) {
        var change = (Struct) event.record().value();
        if (!change.getString("op").equals("m")) {
          writerOf(change).write(change);
        } else if (change.getStruct("message").getString("prefix").equals(marker)) {
          writers.values().parallelStream().forEach(IcebergWriter::commit);
          committer.markProcessed(event);
          committer.markBatchFinished();
          caughtUp.complete(null);
        }
      }
    } catch (Exception error) {
      caughtUp.completeExceptionally(error);
    }
  }

  private IcebergWriter writerOf(Struct change) {
    return writers.computeIfAbsent(
        change.getStruct("source").getString("table"),
        name -> new IcebergWriter(catalog, name, change.schema().field("after").schema()));
  }

  private void markTheEnd() throws Exception {
    var url =
        "jdbc:postgresql://%s:%s/%s"
            .formatted(database("hostname"), database("port"), database("dbname"));
    try (var connection = DriverManager.getConnection(url, database("user"), database("password"));
        var statement = connection.createStatement()) {
      statement.execute("SELECT pg_logical_emit_message(true, '" + marker + "', '')");
    }
    isMarked = true;
  }

  private String database(String name) {
    return settings.getProperty("database." + name);
  }
}
