#include "sources/postgres/snapshot/table_reader.h"

#include <algorithm>
#include <format>
#include <limits>
#include <thread>

#include "core/log.h"
#include "core/text.h"
#include "sources/postgres/catalog/discovery.h"
#include "sources/postgres/catalog/views.h"
#include "sources/postgres/filter/filter_queries.h"
#include "sources/postgres/snapshot/binary_copy.h"
#include "sources/postgres/snapshot/blockers.h"
#include "sources/postgres/stream/standby.h"

namespace tarn::postgres {
namespace {

// Safely below 2^31, the distance at which comparisons of transaction ids wrap around.
constexpr uint64_t kComparableTransactions = 2'000'000'000;
constexpr Duration kWriterPollInterval{20};
constexpr int kPollsBeforeNotice = 150;
// Small enough that a batch is still in the processor's cache when it is encoded.
constexpr int64_t kCopyBatchBytes = kMegabyte;
// A wide table has larger batches, because a batch has a fixed cost for each column.
constexpr int64_t kCopyColumnBytes = 8 * kKilobyte;
constexpr int64_t kLargeTableBytes = 8 * kMegabyte;
// Before PostgreSQL 14, reading a range of blocks scans the whole table.
constexpr int64_t kMaxRangesWithoutRangeScan = 4;

// A restore brings back old rows with their old xmin values, so a poll would miss them. A restore
// needs a restart, so for a polled table the origin includes the server's start time.
constexpr const char* kSnapshotSql = R"sql(
  SELECT pg_snapshot_xmin(s) AS xmin, pg_snapshot_xmax(s) AS xmax, pg_export_snapshot() AS exported,
         (SELECT coalesce(json_agg(x::text::int8), '[]') FROM pg_snapshot_xip(s) x) AS running,
         (extract(epoch FROM clock_timestamp()) * 1e6)::int8 AS micros,
         CASE WHEN $1 AND NOT pg_is_in_recovery() THEN pg_current_wal_insert_lsn() END AS position,
         concat_ws('/', (pg_control_system()).system_identifier,
                   CASE WHEN NOT $1 THEN pg_postmaster_start_time() END) AS origin
  FROM pg_current_snapshot() s)sql";

std::string Relations(const Table& table) {
  std::string oids = std::to_string(table.oid);
  for (Oid oid : std::views::keys(table.partitions)) oids += std::format(",{}", oid);
  return "{" + oids + "}";
}

std::string SelectExpression(const Column& column, const ValueType& type) {
  return !type.array && type.kind != Kind::kPrinted ? QuoteIdentifier(column.name)
                                                    : PrintedValue(column);
}

Error ChangedAsCopyBegan() { return {ErrorKind::kConflict, "it changed as its copy began"}; }

// A frozen row keeps its xmin, which may look recent by chance. That does no harm: the row is only
// read again.
std::string WrittenSince(const Horizon& horizon) {
  return std::format("pg_catalog.age(xmin) BETWEEN 0 AND pg_catalog.age('{}'::xid)",
                     static_cast<uint32_t>(horizon.xmin));
}

}  // namespace

TARN_DEFINE_JSON(Horizon, origin, xmin)
TARN_DEFINE_JSON(BlockRange, begin, end)

bool Snapshot::Saw(const SourceTransaction& transaction) const {
  if (transaction.position >= position) return false;
  // The stream has only the low 32 bits of the id.
  auto distance = static_cast<int32_t>(static_cast<uint32_t>(transaction.id - xmax));
  return distance < 0 && !std::ranges::contains(running, xmax + distance);
}

bool Snapshot::CanCompareWith(const Horizon& earlier) const {
  return reads_xmin && earlier.origin == horizon.origin && earlier.xmin <= xmax &&
         xmax - earlier.xmin < kComparableTransactions;
}

Snapshot CurrentSnapshot(pg::Connection& connection) {
  pg::Row row = connection.QueryRow(R"sql(
      SELECT pg_snapshot_xmax(s) AS xmax,
             (SELECT coalesce(json_agg(x::text::int8), '[]') FROM pg_snapshot_xip(s) x) AS running
      FROM pg_current_snapshot() s)sql");
  return {.xmax = std::stoull(row.Text("xmax")),
          .running = Json::parse(row.Text("running")).get<std::vector<uint64_t>>(),
          .position = std::numeric_limits<Lsn>::max()};
}

// concat() prints a value as the stream does, which a cast to text does not always do. The test
// uses num_nulls(), because IS NULL is also true for a composite value whose attributes are all
// NULL.
std::string PrintedValue(const Column& column) {
  return std::format("CASE WHEN pg_catalog.num_nulls({0}) = 0 THEN pg_catalog.concat({0}) END",
                     QuoteIdentifier(column.name));
}

TableReader::TableReader(pg::Connection& connection, Projection projection)
    : connection_(connection), projection_(std::move(projection)) {
  const Table& table = projection_.table;
  if (table.refusal) throw Error(*table.refusal);
  Invariant(!table.unpublished, "the publication has the table that is read");
  try {
    Begin("");
  } catch (const pg::ServerError& error) {
    throw error.kind() == ErrorKind::kNotFound || error.sql_state() == "3F000"
        ? ChangedAsCopyBegan()
        : Error(error);
  }
  pg::Row row = connection_.QueryRow(kSnapshotSql, {table.streamed() ? "t" : "f"});
  snapshot_ = {.horizon = {.origin = row.Text("origin"), .xmin = std::stoull(row.Text("xmin"))},
               .xmax = std::stoull(row.Text("xmax")),
               .running = Json::parse(row.Text("running")).get<std::vector<uint64_t>>(),
               .position = std::max(snapshot_.position, ParseLsn(row.Text("position"))),
               .micros = row.Integer("micros"),
               .exported = row.Text("exported"),
               .reads_xmin = table.has_system_columns()};
  RequireUnchanged();

  // A partitioned root has no blocks of its own. Large values lie in the TOAST table.
  pg::Row size = connection_.QueryRow(R"sql(
      SELECT max(pg_relation_size(oid)) / current_setting('block_size')::int AS longest,
             sum(pg_relation_size(oid) + coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0))
               AS bytes,
             sum(greatest(reltuples, 0))::int8 AS tuples
      FROM pg_class WHERE oid = ANY ($1::oid[]) AND relkind = 'r')sql",
                                      {Relations(table)});
  longest_blocks_ = size.Integer("longest");
  total_bytes_ = size.Integer("bytes");
  estimated_rows_ = size.Integer("tuples");
}

TableReader::TableReader(pg::Connection& connection, const TableReader& leader)
    : connection_(connection),
      projection_(leader.projection_),
      snapshot_(leader.snapshot_),
      total_bytes_(leader.total_bytes_) {
  Begin("NOWAIT");
  connection_.Query("SET TRANSACTION SNAPSHOT " + QuoteLiteral(snapshot_.exported));
}

// Waits for the writers' locks, because a transaction releases them only after its commit has
// become visible. That can be later than the commit appears in the stream.
void TableReader::AwaitWriters(pg::Connection& connection, const Table& table) {
  if (InRecovery(connection)) return AwaitPrimaryWriters(connection, table.QualifiedName());
  constexpr std::string_view kWriters = R"sql(
      SELECT array_agg(DISTINCT virtualtransaction) AS writers
      FROM pg_locks
      WHERE locktype = 'relation' AND relation = ANY ($1::oid[]) AND granted
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'ShareUpdateExclusiveLock', 'SIReadLock'))sql";
  // The second pass waits for prepared transactions: PREPARE TRANSACTION moves a writer's locks to
  // a transaction that has no process.
  for (std::string_view which : {"", " AND pid IS NULL"}) {
    std::string writers =
        connection.QueryRow(std::format("{}{}", kWriters, which), {Relations(table)})
            .Text("writers");
    if (writers.empty()) return;
    std::string still = std::format("{} AND virtualtransaction = ANY ($2::text[])", kWriters);
    for (int polls = 1;; ++polls) {
      pg::Row left = connection.QueryRow(still, {Relations(table), writers});
      if (left.Text("writers").empty()) break;
      if (polls == kPollsBeforeNotice) {
        LogNotice(std::format("the copy of {} waits for {}", table.QualifiedName(),
                              FindCopyBlocker(connection, table).value_or("an open transaction")));
      }
      std::this_thread::sleep_for(kWriterPollInterval);
    }
  }
}

std::vector<BlockRange> TableReader::Split(std::vector<BlockRange> done, int64_t chunk_bytes,
                                           int workers) const {
  int64_t count = 1 + (total_bytes_ / chunk_bytes);
  if (count > 1) count = (count + workers - 1) / workers * workers;
  if (connection_.server_version() < 140'000) count = std::min(count, kMaxRangesWithoutRangeScan);
  if (projection_.table.has_foreign_partition || !projection_.table.has_system_columns()) count = 1;
  int64_t step = 1 + (longest_blocks_ / count);

  std::vector<BlockRange> ranges;
  auto cover = [&](int64_t begin, std::optional<int64_t> end) {
    for (; begin + step < end.value_or(longest_blocks_); begin += step)
      ranges.push_back({.begin = begin, .end = begin + step});
    if (begin != end) ranges.push_back({.begin = begin, .end = end});
  };
  std::ranges::sort(done, {}, &BlockRange::begin);
  std::optional<int64_t> next = 0;
  for (const BlockRange& range : done) {
    if (next) cover(*next, range.begin);
    next = range.end;
  }
  if (next) cover(*next, std::nullopt);
  return ranges;
}

void TableReader::ReadRows(const BlockRange& range, const std::optional<Horizon>& since,
                           const Consumer& consume) {
  Read(projection_, range, since ? WrittenSince(*since) : "true", consume);
}

void TableReader::ReadUnchangedKeys(const BlockRange& range, const Horizon& since,
                                    const Consumer& consume) {
  Read(projection_.OfKey(), range, "NOT " + WrittenSince(since), consume);
}

void TableReader::Finish() { connection_.Query("COMMIT"); }

// The lock comes before the snapshot, to which a table rewritten in between would look empty.
void TableReader::Begin(std::string_view lock_option) {
  const Table& table = projection_.table;
  // LOCK needs a grant on the whole table. Where it cannot be used, a query takes the same lock,
  // but only after the snapshot.
  std::string begin =
      "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; " +
      (!table.is_lockable()
           ? std::format("SELECT FROM {} LIMIT 0", table.SqlTarget())
           : std::format("LOCK TABLE {} IN ACCESS SHARE MODE {}", table.SqlTarget(), lock_option));
  bool is_leader = snapshot_.exported.empty();
  if (is_leader && table.streamed()) {
    snapshot_.position =
        BeginAtReplayPosition(connection_, begin, table.QualifiedName()).value_or(0);
  } else {
    connection_.Query(begin);
  }
}

void TableReader::RequireUnchanged() {
  const Table& table = projection_.table;
  std::optional<Table> now = DescribeTable(connection_, table.oid);
  if (!now) throw ChangedAsCopyBegan();
  for (Column& column : now->columns) {
    const Column* planned = table.FindColumn(column.number);
    column.unpublished = planned && planned->unpublished;
    if (column.unpublished && std::ranges::contains(now->key, column.number)) now->key.clear();
  }
  if (table.is_view()) now->key = table.key;  // A view's key comes from tarn.yaml.
  if (!SameShape(*now, table)) throw ChangedAsCopyBegan();
  if (!table.has_column_grants) return;
  // Without LOCK, the table may have been rewritten after the snapshot. pg_class shows the file as
  // of the snapshot, and pg_relation_filenode() shows the current one.
  pg::Row files = connection_.QueryRow(R"sql(
      SELECT bool_or(relfilenode IS DISTINCT FROM pg_relation_filenode(oid)) AS rewritten
      FROM pg_class WHERE oid = ANY ($1::oid[]) AND relkind = 'r')sql",
                                       {Relations(table)});
  if (files.Flag("rewritten")) throw ChangedAsCopyBegan();
}

void TableReader::Read(const Projection& projection, const BlockRange& range,
                       const std::string& condition, const Consumer& consume) try {
  const RowFilter& filter = projection.table.filter;
  std::vector<std::string> expressions(projection.numbers.size());
  for (size_t i = 0; i < expressions.size(); ++i)
    expressions[i] = SelectExpression(projection.SourceColumn(i), projection.SourceType(i));
  std::string query = std::format("SELECT {} FROM {} WHERE {}", Join(expressions, ", "),
                                  projection.table.SqlTarget(), condition);
  if (!filter.empty()) {
    connection_.Query("SET LOCAL search_path = " + filter.search_path);
    query += " AND " + filter.Condition();
  }
  if (projection.table.is_view()) PrepareToReadView(connection_, projection.table);
  if (range.begin > 0) query += std::format(" AND ctid >= '({},0)'", range.begin);
  if (range.end) query += std::format(" AND ctid < '({},0)'", *range.end);
  if (total_bytes_ >= kLargeTableBytes) connection_.EnlargeInputBuffer();
  try {
    StartBinaryCopy(connection_, query);
  } catch (const pg::ServerError& error) {
    if (!std::string_view(error.what()).contains("row-level security")) throw;
    throw Error(error.kind(), "row-level security would hide some of its rows",
                "Run ALTER ROLE ... BYPASSRLS for Tarn's role, or exclude the table.");
  }

  RowBuilder builder(projection, HasUncheckedText(connection_));
  int64_t batch_bytes =
      std::clamp(kCopyColumnBytes * std::ssize(expressions), kCopyBatchBytes, 2 * kBatchBytes);
  while (std::optional<WireReader> row = NextCopyRow(connection_)) {
    builder.AppendCopyRow(*row);
    if (builder.bytes() >= batch_bytes) consume(builder.Finish());
  }
  if (builder.rows() > 0) consume(builder.Finish());
} catch (const pg::ServerError& error) {
  if (projection.table.is_view()) throw WithoutViewValues(error);
  if (projection.table.filter.empty()) throw;
  throw WithoutValues(error);
}

}  // namespace tarn::postgres
