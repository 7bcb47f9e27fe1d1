import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;

/** Drives the SQL port through PostgreSQL's JDBC driver. The first difference throws. */
public class PortCheck {
  public static void main(String[] arguments) throws Exception {
    String url = arguments[0], user = arguments[1], password = System.getenv("PGPASSWORD");
    try (Connection connection = DriverManager.getConnection(url, user, password)) {
      createTables(connection);
      listsTables(connection.getMetaData());
      listsColumns(connection.getMetaData());
      listsKeysAndTypes(connection.getMetaData());
      keepsValues(connection);
      runsBatchesAndCursors(connection);
      followsAChangedTable(connection);
      changesSettings(connection);
      cancels(connection);
    }
  }

  static void createTables(Connection connection) throws SQLException {
    connection.createStatement().execute("""
        CREATE SCHEMA shop;
        CREATE TABLE shop.orders (id BIGINT NOT NULL, paid BOOLEAN, total DECIMAL(20,4),
          weight DOUBLE, note VARCHAR, photo BLOB, day DATE, made TIMESTAMP, seen TIMESTAMPTZ,
          token UUID, sizes INTEGER[]);
        COMMENT ON TABLE shop.orders IS 'What was bought';
        COMMENT ON COLUMN shop.orders.total IS 'In euros';
        CREATE VIEW shop.paid AS SELECT id FROM shop.orders WHERE paid""");
  }

  static void listsTables(DatabaseMetaData about) throws SQLException {
    same(List.of("lake"), rows(about.getCatalogs(), "TABLE_CAT"));
    same(List.of("shop|lake"), rows(about.getSchemas(null, "s%"), "TABLE_SCHEM", "TABLE_CATALOG"));
    same(
        List.of("shop|orders|TABLE|What was bought", "shop|paid|VIEW|null"),
        rows(about.getTables("lake", null, "%", new String[] {"TABLE", "VIEW"}),
            "TABLE_SCHEM", "TABLE_NAME", "TABLE_TYPE", "REMARKS"));
    same(List.of("paid"), rows(about.getTables(null, "shop", "p%", null), "TABLE_NAME"));
  }

  static void listsColumns(DatabaseMetaData about) throws SQLException {
    // The driver itself calls a boolean BIT, and a zoned timestamp TIMESTAMP.
    same(
        List.of(
            "id|" + Types.BIGINT + "|int8|NO",
            "paid|" + Types.BIT + "|bool|YES",
            "total|" + Types.NUMERIC + "|numeric|YES",
            "weight|" + Types.DOUBLE + "|float8|YES",
            "note|" + Types.VARCHAR + "|text|YES",
            "photo|" + Types.BINARY + "|bytea|YES",
            "day|" + Types.DATE + "|date|YES",
            "made|" + Types.TIMESTAMP + "|timestamp|YES",
            "seen|" + Types.TIMESTAMP + "|timestamptz|YES",
            "token|" + Types.OTHER + "|uuid|YES",
            "sizes|" + Types.ARRAY + "|_int4|YES"),
        rows(about.getColumns(null, "shop", "orders", "%"),
            "COLUMN_NAME", "DATA_TYPE", "TYPE_NAME", "IS_NULLABLE"));
    same(
        List.of("3|20|4|In euros"),
        rows(about.getColumns(null, "shop", "orders", "total"),
            "ORDINAL_POSITION", "COLUMN_SIZE", "DECIMAL_DIGITS", "REMARKS"));
    same(List.of("id"), rows(about.getColumns(null, "shop", "paid", null), "COLUMN_NAME"));
  }

  static void listsKeysAndTypes(DatabaseMetaData about) throws SQLException {
    same(List.of(), rows(about.getPrimaryKeys(null, "shop", "orders")));
    same(List.of(), rows(about.getImportedKeys(null, "shop", "orders")));
    same(List.of(), rows(about.getIndexInfo(null, "shop", "orders", false, true)));
    same(List.of(), rows(about.getFunctions(null, "shop", "%")));
    same(List.of(), rows(about.getProcedures(null, "shop", "%")));
    List<String> types = rows(about.getTypeInfo(), "TYPE_NAME", "DATA_TYPE");
    same(true, types.containsAll(List.of("int4|" + Types.INTEGER, "_text|" + Types.ARRAY)));
    same(true, about.getSQLKeywords().contains("pivot"));
  }

  static void keepsValues(Connection connection) throws SQLException {
    Object[] values = {
      1L, true, new BigDecimal("-1234567890123456.0001"), 0.1, "Zoë's \\", new byte[] {0, -1},
      LocalDate.of(2024, 2, 29), LocalDateTime.of(1969, 12, 31, 23, 59, 59, 1000),
      OffsetDateTime.of(2024, 2, 29, 12, 0, 0, 0, ZoneOffset.UTC), UUID.randomUUID(),
      new Integer[] {1, null}
    };
    PreparedStatement insert =
        connection.prepareStatement("INSERT INTO shop.orders VALUES (?,?,?,?,?,?,?,?,?,?,?)");
    for (int i = 0; i < values.length; i++) insert.setObject(i + 1, values[i]);
    same(1, insert.executeUpdate());

    PreparedStatement select =
        connection.prepareStatement("SELECT * FROM shop.orders WHERE made < ? AND day = ?");
    same("total", select.getMetaData().getColumnName(3));
    // From the sixth time on, the driver names the statement and asks for binary results.
    for (int time = 0; time < 7; time++) {
      select.setTimestamp(1, Timestamp.valueOf("2000-01-01 00:00:00"));
      select.setDate(2, java.sql.Date.valueOf("2024-02-29"));
      ResultSet row = select.executeQuery();
      same(true, row.next());
      for (int i = 0; i < 10; i++) {
        boolean isTime = values[i] instanceof java.time.temporal.Temporal;
        same(values[i], isTime ? row.getObject(i + 1, values[i].getClass()) : row.getObject(i + 1));
      }
      same(values[10], row.getArray(11).getArray());
    }
  }

  static void runsBatchesAndCursors(Connection connection) throws SQLException {
    connection.setAutoCommit(false);
    PreparedStatement insert = connection.prepareStatement("INSERT INTO shop.orders (id) VALUES (?)");
    for (int id = 2; id <= 9; id++) {
      insert.setInt(1, id);
      insert.addBatch();
    }
    same(8, Arrays.stream(insert.executeBatch()).sum());
    connection.commit();

    Statement paged = connection.createStatement();
    paged.setFetchSize(2);
    ResultSet ids = paged.executeQuery("SELECT id FROM shop.orders ORDER BY id");
    same(true, ids.next());
    same(9, connection.createStatement().executeUpdate("DELETE FROM shop.orders"));
    same(List.of("2", "3", "4", "5", "6", "7", "8", "9"), rows(ids, "id"));
    connection.rollback();
    connection.setAutoCommit(true);
    same(List.of("9"), rows(paged.executeQuery("SELECT count(*) AS n FROM shop.orders"), "n"));
  }

  static void followsAChangedTable(Connection connection) throws SQLException {
    connection.createStatement().execute("CREATE TABLE changing AS SELECT 1 AS a");
    PreparedStatement select = connection.prepareStatement("SELECT * FROM changing");
    for (int time = 0; time < 7; time++) same(List.of("1"), rows(select.executeQuery(), "a"));
    connection.createStatement().execute("CREATE OR REPLACE TABLE changing AS SELECT 'x' AS a");
    same(List.of("x"), rows(select.executeQuery(), "a"));
  }

  static void changesSettings(Connection connection) throws SQLException {
    same(true, connection.isValid(0));
    same("lake", connection.getCatalog());
    connection.setSchema("shop");
    same("shop", connection.getSchema());
    connection.setClientInfo("ApplicationName", "check");
    same("check", connection.getClientInfo("ApplicationName"));
    same(Connection.TRANSACTION_READ_COMMITTED, connection.getTransactionIsolation());
    connection.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
    same(Connection.TRANSACTION_REPEATABLE_READ, connection.getTransactionIsolation());
  }

  static void cancels(Connection connection) throws SQLException {
    Statement endless = connection.createStatement();
    endless.setQueryTimeout(1);
    String state = null;
    try {
      endless.executeQuery("SELECT count(*) FROM range(1000000000000000) t(i) WHERE hash(i) = 1");
    } catch (SQLException error) {
      state = error.getSQLState();
    }
    same("57014", state);
    same(true, connection.isValid(0));
  }

  static List<String> rows(ResultSet result, String... columns) throws SQLException {
    List<String> rows = new ArrayList<>();
    while (result.next()) {
      StringJoiner row = new StringJoiner("|");
      for (String column : columns) row.add(result.getString(column));
      rows.add(row.toString());
    }
    return rows;
  }

  static void same(Object expected, Object actual) {
    if (!Objects.deepEquals(expected, actual)) {
      throw new AssertionError("expected " + expected + ", but got " + actual);
    }
  }
}
