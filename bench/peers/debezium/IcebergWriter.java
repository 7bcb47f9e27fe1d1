import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.GenericFileWriterFactory;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.io.OutputFileFactory;
import org.apache.iceberg.io.RollingDataWriter;
import org.apache.iceberg.io.RollingEqualityDeleteWriter;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Struct;

/**
 * Makes one commit to an Iceberg table from Debezium's events for it. Rows of a snapshot are
 * written as they come. Of changes, the last for each `id` is kept, and written with an equality
 * delete, so nothing that is already in the table is read.
 */
final class IcebergWriter {
  private static final String KEY = "id";
  private static final long FILE_BYTES = 512L << 20;

  private record Column(Field field, Type type, UnaryOperator<Object> convert) {}

  private final List<Column> columns;
  private final Table table;
  private final GenericRecord row;
  private final GenericRecord key;
  private final GenericFileWriterFactory formats;
  private final OutputFileFactory files;
  private final RollingDataWriter<Record> data;
  // A deleted row is null.
  private final Map<Long, Struct> changed = new HashMap<>();

  IcebergWriter(Catalog catalog, String name, org.apache.kafka.connect.data.Schema source) {
    columns = source.fields().stream().map(IcebergWriter::column).toList();
    var id = TableIdentifier.of("shop", name);
    table = catalog.tableExists(id) ? catalog.loadTable(id) : catalog.createTable(id, schema());
    var keySchema = table.schema().select(KEY);
    row = GenericRecord.create(table.schema());
    key = GenericRecord.create(keySchema);
    formats =
        new GenericFileWriterFactory.Builder(table)
            .equalityFieldIds(new int[] {keySchema.findField(KEY).fieldId()})
            .equalityDeleteRowSchema(keySchema)
            .build();
    files = OutputFileFactory.builderFor(table, 0, 0).format(FileFormat.PARQUET).build();
    data = new RollingDataWriter<>(formats, files, table.io(), FILE_BYTES, table.spec(), null);
  }

  void write(Struct change) {
    var after = change.getStruct("after");
    switch (change.getString("op")) {
      case "r" -> append(after);
      case "c", "u" -> changed.put(after.getInt64(KEY), after);
      case "d" -> changed.put(change.getStruct("before").getInt64(KEY), null);
      default -> throw new IllegalArgumentException("unexpected event: " + change);
    }
  }

  void commit() {
    var delta = table.newRowDelta();
    try (data) {
      if (!changed.isEmpty()) writeChanges().result().deleteFiles().forEach(delta::addDeletes);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    data.result().dataFiles().forEach(delta::addRows);
    delta.commit();
  }

  private RollingEqualityDeleteWriter<Record> writeChanges() throws IOException {
    try (var deletes =
        new RollingEqualityDeleteWriter<Record>(
            formats, files, table.io(), FILE_BYTES, table.spec(), null)) {
      changed.forEach(
          (id, after) -> {
            key.set(0, id);
            deletes.write(key);
            if (after != null) append(after);
          });
      return deletes;
    }
  }

  private void append(Struct source) {
    for (int i = 0; i < columns.size(); i++) {
      var value = source.get(columns.get(i).field());
      row.set(i, value == null ? null : columns.get(i).convert().apply(value));
    }
    data.write(row);
  }

  private Schema schema() {
    var fields = new ArrayList<Types.NestedField>();
    for (var each : columns) {
      fields.add(Types.NestedField.optional(fields.size() + 1, each.field().name(), each.type()));
    }
    return new Schema(fields);
  }

  /** Knows the types of the benchmark's table. */
  private static Column column(Field field) {
    var schema = field.schema();
    return switch (schema.name() == null ? schema.type().getName() : schema.name()) {
      case "boolean" -> new Column(field, Types.BooleanType.get(), v -> v);
      case "int16" -> new Column(field, Types.IntegerType.get(), v -> ((Short) v).intValue());
      case "int32" -> new Column(field, Types.IntegerType.get(), v -> v);
      case "int64" -> new Column(field, Types.LongType.get(), v -> v);
      case "float64" -> new Column(field, Types.DoubleType.get(), v -> v);
      case "string" -> new Column(field, Types.StringType.get(), v -> v);
      case "io.debezium.data.Uuid" ->
          new Column(field, Types.UUIDType.get(), v -> java.util.UUID.fromString((String) v));
      case "io.debezium.time.Date" ->
          new Column(field, Types.DateType.get(), v -> LocalDate.ofEpochDay((Integer) v));
      case "io.debezium.time.ZonedTimestamp" ->
          new Column(field, Types.TimestampType.withZone(), v -> timestamp((String) v));
      case "org.apache.kafka.connect.data.Decimal" -> {
        int precision = Integer.parseInt(schema.parameters().get("connect.decimal.precision"));
        int scale = Integer.parseInt(schema.parameters().get("scale"));
        yield new Column(field, Types.DecimalType.of(precision, scale), v -> v);
      }
      default -> throw new IllegalArgumentException("unexpected type: " + field);
    };
  }

  /** Reads 2024-01-01T00:00:08.640000Z, without what Java's general parser would add to the time. */
  private static OffsetDateTime timestamp(String text) {
    if (text.length() != 27 || !text.endsWith("Z")) return OffsetDateTime.parse(text);
    return OffsetDateTime.of(
        Integer.parseInt(text, 0, 4, 10),
        Integer.parseInt(text, 5, 7, 10),
        Integer.parseInt(text, 8, 10, 10),
        Integer.parseInt(text, 11, 13, 10),
        Integer.parseInt(text, 14, 16, 10),
        Integer.parseInt(text, 17, 19, 10),
        Integer.parseInt(text, 20, 26, 10) * 1000,
        ZoneOffset.UTC);
  }
}
