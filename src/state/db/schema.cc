#include "state/db/schema.h"

#include <array>
#include <format>

#include "core/error.h"
#include "state/journal/journal_triggers.h"
#include "state/locks/file_lock.h"

namespace tarn::state {
namespace {

// See state/runs/seen_ids.h. The ids that `inbox_ids` has already stay there.
constexpr const char* AddInboxIdLog() {
  return R"sql(
    CREATE TABLE IF NOT EXISTS inbox_id_log (
      id INTEGER PRIMARY KEY AUTOINCREMENT,
      pipeline TEXT NOT NULL,
      seen_at INTEGER NOT NULL,
      hashes TEXT NOT NULL
    ) STRICT;
    DROP INDEX IF EXISTS inbox_ids_by_age;
  )sql";
}

// Entry N takes the schema from version N to N + 1. Released entries never change: add one.
// From version 7 on they also run on PostgreSQL, through ForPostgres.
constexpr std::array kMigrations = {
    R"sql(
      CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
      CREATE TABLE tables (
        id TEXT PRIMARY KEY,
        namespace TEXT NOT NULL,
        name TEXT NOT NULL,
        metadata_location TEXT NOT NULL,
        UNIQUE (namespace, name)
      ) STRICT;
      CREATE TABLE leases (pipeline TEXT PRIMARY KEY, fence INTEGER NOT NULL) STRICT;
      CREATE TABLE checkpoints (
        pipeline TEXT NOT NULL,
        key TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (pipeline, key)
      ) STRICT;
      CREATE TABLE outcomes (
        pipeline TEXT PRIMARY KEY,
        succeeded_at INTEGER,
        failed_at INTEGER,
        error TEXT
      ) STRICT;
      CREATE TABLE sync_requests (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        pipeline TEXT NOT NULL,
        requested_at INTEGER NOT NULL,
        answer TEXT
      ) STRICT;
      CREATE TABLE pauses (
        pipeline TEXT NOT NULL,
        source_table TEXT NOT NULL,
        PRIMARY KEY (pipeline, source_table)
      ) STRICT;
      CREATE TABLE resyncs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        pipeline TEXT NOT NULL,
        source_table TEXT NOT NULL,
        discard_history INTEGER NOT NULL
      ) STRICT;
    )sql",
    "ALTER TABLE tables ADD COLUMN managed INTEGER NOT NULL DEFAULT 1",
    R"sql(
      ALTER TABLE tables ADD COLUMN is_view INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE tables ADD COLUMN owner TEXT NOT NULL DEFAULT '';
      ALTER TABLE tables ADD COLUMN location TEXT NOT NULL DEFAULT '';
      UPDATE tables SET (owner, location) = (c.pipeline, c.value ->> 'location')
        FROM checkpoints c WHERE c.key = 'table/' || tables.id;
      CREATE INDEX tables_in_sql ON tables (lower(replace(namespace, char(31), '.')), lower(name));
      CREATE TABLE namespaces (name TEXT PRIMARY KEY, properties TEXT NOT NULL DEFAULT '{}') STRICT;
      INSERT INTO namespaces (name) SELECT DISTINCT namespace FROM tables;
      CREATE TABLE leftovers (
        location TEXT PRIMARY KEY,
        table_id TEXT NOT NULL,
        namespace TEXT NOT NULL,
        dropped_at INTEGER NOT NULL,
        purge INTEGER NOT NULL
      ) STRICT;
      CREATE TABLE holds (
        table_id TEXT NOT NULL,
        holder TEXT NOT NULL,
        until INTEGER NOT NULL,
        at_most_until INTEGER NOT NULL,
        PRIMARY KEY (table_id, holder)
      ) STRICT;
      CREATE TABLE erasures (
        table_id TEXT PRIMARY KEY,
        epoch INTEGER NOT NULL,
        keys_version INTEGER NOT NULL,
        job TEXT NOT NULL
      ) STRICT;
      CREATE TABLE erased_keys (
        table_id TEXT NOT NULL,
        field_ids TEXT NOT NULL,
        hash TEXT NOT NULL,
        PRIMARY KEY (table_id, field_ids, hash)
      ) STRICT, WITHOUT ROWID;
      CREATE TABLE published (
        target TEXT NOT NULL,
        namespace TEXT NOT NULL,
        name TEXT NOT NULL,
        metadata_location TEXT NOT NULL,
        PRIMARY KEY (target, namespace, name)
      ) STRICT;
      CREATE TABLE principals (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        role TEXT NOT NULL,
        namespaces TEXT NOT NULL,
        holds_commits INTEGER NOT NULL,
        is_token INTEGER NOT NULL,
        created_at INTEGER NOT NULL,
        expires_at INTEGER NOT NULL,
        secret_hash TEXT NOT NULL
      ) STRICT;
      CREATE TABLE tokens (
        hash TEXT PRIMARY KEY,
        principal TEXT NOT NULL,
        expires_at INTEGER NOT NULL
      ) STRICT, WITHOUT ROWID;
      CREATE INDEX tokens_by_principal ON tokens (principal, expires_at);
      CREATE TABLE audit (
        id INTEGER PRIMARY KEY,
        at INTEGER NOT NULL,
        who TEXT NOT NULL,
        address TEXT NOT NULL,
        action TEXT NOT NULL,
        target TEXT NOT NULL,
        status TEXT NOT NULL,
        detail TEXT NOT NULL
      ) STRICT;
      CREATE INDEX audit_refusals ON audit (id) WHERE status = 'refused';
    )sql",
    R"sql(
      ALTER TABLE tables ADD COLUMN by_sql INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE leftovers ADD COLUMN patient INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE principals ADD COLUMN scram_verifier TEXT NOT NULL DEFAULT '';
    )sql",
    R"sql(
      CREATE TABLE inbox (
        pipeline TEXT NOT NULL,
        start INTEGER NOT NULL,
        position INTEGER NOT NULL,
        received_at INTEGER NOT NULL,
        hashed TEXT NOT NULL,
        events TEXT NOT NULL,
        PRIMARY KEY (pipeline, position)
      ) STRICT;
      CREATE TABLE inbox_ids (
        pipeline TEXT NOT NULL,
        hash TEXT NOT NULL,
        seen_at INTEGER NOT NULL,
        PRIMARY KEY (pipeline, hash)
      ) STRICT, WITHOUT ROWID;
      CREATE INDEX inbox_ids_by_age ON inbox_ids (pipeline, seen_at);
    )sql",
    R"sql(
      CREATE TABLE cursors (
        consumer TEXT NOT NULL,
        table_id TEXT NOT NULL,
        snapshot_id INTEGER NOT NULL,
        erasure TEXT NOT NULL,
        ignores_retention INTEGER NOT NULL,
        next_snapshot_id INTEGER NOT NULL,
        PRIMARY KEY (consumer, table_id)
      ) STRICT;
      ALTER TABLE resyncs ADD COLUMN since INTEGER NOT NULL DEFAULT 0;
    )sql",
    R"sql(
      ALTER TABLE outcomes ADD COLUMN asked_succeeded_at INTEGER;
      ALTER TABLE outcomes ADD COLUMN asked_failed_at INTEGER;
      CREATE INDEX open_requests ON sync_requests (pipeline) WHERE answer IS NULL;
      CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        pipeline TEXT NOT NULL,
        started_at INTEGER NOT NULL,
        ended_at INTEGER NOT NULL,
        status TEXT NOT NULL,
        copied INTEGER NOT NULL,
        changes INTEGER NOT NULL,
        times INTEGER NOT NULL,
        error TEXT NOT NULL,
        log TEXT NOT NULL
      ) STRICT;
      CREATE INDEX runs_by_pipeline ON runs (pipeline);
      CREATE TABLE samples (
        pipeline TEXT NOT NULL,
        step INTEGER NOT NULL,
        at INTEGER NOT NULL,
        rows INTEGER NOT NULL,
        lag INTEGER NOT NULL,
        PRIMARY KEY (pipeline, step, at)
      ) STRICT, WITHOUT ROWID;
      CREATE TABLE totals (
        pipeline TEXT PRIMARY KEY,
        rows INTEGER NOT NULL,
        runs INTEGER NOT NULL,
        failures INTEGER NOT NULL,
        retained_bytes INTEGER
      ) STRICT, WITHOUT ROWID;
      CREATE TABLE usage (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        pipeline TEXT NOT NULL,
        month TEXT NOT NULL,
        table_id TEXT NOT NULL,
        name TEXT NOT NULL,
        appended INTEGER NOT NULL,
        first_copy INTEGER NOT NULL,
        resync INTEGER NOT NULL,
        keys TEXT NOT NULL
      ) STRICT;
      CREATE INDEX usage_by_table ON usage (pipeline, month, table_id);
      CREATE TABLE watches (
        pipeline TEXT NOT NULL,
        topic TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (pipeline, topic)
      ) STRICT, WITHOUT ROWID;
      CREATE TABLE outgoing (
        id INTEGER PRIMARY KEY,
        channel TEXT NOT NULL,
        alert TEXT NOT NULL
      ) STRICT;
      CREATE TABLE journal (id INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL) STRICT;
      CREATE TABLE journal_state (epoch INTEGER NOT NULL, segments INTEGER NOT NULL) STRICT;
    )sql",
    R"sql(
      CREATE INDEX tables_by_owner ON tables (owner);
    )sql",
    R"sql(
      ALTER TABLE journal_state DROP COLUMN segments;
      ALTER TABLE journal_state ADD COLUMN head INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE journal_state ADD COLUMN image TEXT NOT NULL DEFAULT '';
      ALTER TABLE journal_state ADD COLUMN home TEXT NOT NULL DEFAULT '';
      ALTER TABLE leftovers ADD COLUMN dropped_name TEXT NOT NULL DEFAULT '';
      ALTER TABLE leftovers ADD COLUMN dropped_id TEXT NOT NULL DEFAULT '';
      ALTER TABLE leftovers ADD COLUMN metadata_location TEXT NOT NULL DEFAULT '';
      ALTER TABLE leftovers ADD COLUMN owner TEXT NOT NULL DEFAULT '';
      ALTER TABLE leftovers ADD COLUMN by_sql INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE leftovers ADD COLUMN only_for_undrop INTEGER NOT NULL DEFAULT 0;
    )sql",
    R"sql(
      CREATE TABLE lineage (table_id TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
      CREATE TABLE removals (
        table_id TEXT PRIMARY KEY,
        total INTEGER NOT NULL,
        value TEXT NOT NULL
      ) STRICT;
    )sql",
    // ApplyJournalRow renames the same keys in journal records from before this migration.
    R"sql(
      UPDATE checkpoints SET key = 'connector/function' WHERE key = 'connector/0';
      UPDATE checkpoints SET key = 'connector/rest' WHERE key = 'connector/1';
      UPDATE checkpoints SET key = 'connector/singer' WHERE key = 'connector/2';
      UPDATE checkpoints SET key = 'connector/airbyte' WHERE key = 'connector/3';
      UPDATE checkpoints SET key = 'connector/python' WHERE key = 'connector/4';
    )sql",
    AddInboxIdLog(),
};

void Migrate(sqlite::Database& database, const std::filesystem::path& path) {
  auto migrations = MigrationsAfter(database.Run("PRAGMA user_version").front().Integer(0), path);
  if (migrations.empty()) return;
  database.Transact([&] {
    // The triggers name every column, so they are recreated around the migrations. A journal image
    // is migrated when it is restored.
    bool has_journal = DropJournalTriggers(database);
    for (const char* migration : migrations) database.RunScript(migration);
    if (has_journal) AddJournalTriggers(database);
    database.RunScript(std::format("PRAGMA user_version = {}", kMigrations.size()));
  });
}

std::unique_ptr<sqlite::Database> OpenFile(const std::filesystem::path& path, Move at_most) {
  // SQLite does not wait for others while it switches a new file to its write-ahead log.
  FileLock opening = FileLock::Acquire(path.string() + ".locks/open");
  CreatePrivateFile(path);
  auto database = std::make_unique<sqlite::Database>(path);
  // Webhook events pass through this file, and must not stay in its free pages.
  database->RunScript("PRAGMA secure_delete = ON");
  Move move = MoveOf(*database);
  if (move > at_most && move == Move::kBegun)
    throw Error(
        ErrorKind::kInvalidInput,
        std::format("the move of {} to PostgreSQL was cut short", path.string()),
        "Set `lake.state` to that database, and run `tarn move-state` unless it has the state.");
  if (move == Move::kDone)
    throw Error(ErrorKind::kInvalidInput,
                std::format("the state in {} has moved to PostgreSQL", path.string()),
                "Set `lake.state` to that database.");
  Migrate(*database, path);
  return database;
}

}  // namespace

std::unique_ptr<sqlite::Database> OpenStateDatabase(const std::filesystem::path& path,
                                                    Access access) {
  if (access == Access::kRead && !std::filesystem::exists(path)) return EmptyState();
  return OpenFile(path, Move::kNone);
}

std::unique_ptr<sqlite::Database> EmptyState() {
  auto database = std::make_unique<sqlite::Database>(":memory:");
  Migrate(*database, {});
  return database;
}

bool IsVacant(db::Database& database) {
  return database
      .Run(
          "SELECT 1 FROM settings WHERE name = 'storage' UNION ALL SELECT 1 FROM tables UNION ALL "
          "SELECT 1 FROM inbox UNION ALL SELECT 1 FROM principals LIMIT 1")
      .empty();
}

int64_t LatestStateVersion() { return std::ssize(kMigrations); }

std::span<const char* const> MigrationsAfter(int64_t version, const std::string& title) {
  if (version < 0 || version > LatestStateVersion()) {
    throw Error(ErrorKind::kInvalidInput,
                std::format("{} has version {}, from a newer Tarn than this one, which knows {}",
                            title, version, kMigrations.size()),
                "Upgrade Tarn.");
  }
  return std::span(kMigrations).subspan(version);
}

std::string ForPostgres(std::string sql) {
  auto replace = [&](std::string_view from, std::string_view to) {
    for (size_t at = sql.find(from); at != std::string::npos; at = sql.find(from, at + to.size()))
      sql.replace(at, from.size(), to);
  };
  replace("char(31)", "chr(31)");
  if (!sql.contains("CREATE ") && !sql.contains("ALTER ")) return sql;
  replace(" AUTOINCREMENT", "");
  replace(" INTEGER PRIMARY KEY", " BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY");
  replace(" INTEGER", " BIGINT");
  replace(" TEXT", " TEXT COLLATE \"C\"");
  replace(", WITHOUT ROWID", "");
  replace(" STRICT", "");
  return sql;
}

Move MoveOf(sqlite::Database& database) {
  return static_cast<Move>(database.Run("PRAGMA application_id").front().Integer(0));
}

void MarkMove(sqlite::Database& database, Move move) {
  database.RunScript(std::format("PRAGMA application_id = {}", std::to_underlying(move)));
  // These tables can contain rows' values, and no erasure would look in the abandoned file.
  if (move == Move::kDone)
    database.RunScript(
        "DELETE FROM inbox; DELETE FROM runs; DELETE FROM outgoing; DELETE FROM outcomes; DELETE "
        "FROM sync_requests");
}

std::unique_ptr<sqlite::Database> OpenForMove(const std::filesystem::path& path) {
  if (!std::filesystem::is_regular_file(path))
    throw Error(ErrorKind::kNotFound, "there is no state database at " + path.string(),
                "Name its file.");
  std::unique_ptr<sqlite::Database> database = OpenFile(path, Move::kBegun);
  if (!database->TryToBeAlone())
    throw Error(ErrorKind::kInvalidInput, path.string() + " is in use", "Stop Tarn first.");
  return database;
}

}  // namespace tarn::state
