#include "sources/postgres/slot.h"

#include <format>
#include <thread>

#include "core/log.h"

namespace tarn::postgres {
namespace {

constexpr Duration kPollInterval{5};
constexpr Duration kSeizeTimeout{5000};

}  // namespace

std::optional<Slot> ReadSlot(pg::Connection& connection, const std::string& name) {
  std::vector<pg::Row> rows = connection.Query(R"sql(
      SELECT confirmed_flush_lsn, active_pid, plugin = 'pgoutput' AND database = current_database() AS ours,
             wal_status = 'lost' OR to_json(s) ->> 'invalidation_reason' IS NOT NULL AS lost,
             pg_current_wal_lsn() - restart_lsn AS retained,
             greatest(pg_current_wal_lsn() - confirmed_flush_lsn, 0) AS pending
      FROM pg_replication_slots s WHERE slot_name = $1)sql",
                                               {name});
  if (rows.empty()) return std::nullopt;
  const pg::Row& row = rows.front();
  if (!row.Flag("ours")) {
    throw Error(
        ErrorKind::kInvalidInput,
        std::format("the replication slot {} is not a pgoutput slot of this database", name),
        std::format(
            "Name another in `slot`, or drop it with SELECT pg_drop_replication_slot('{}').",
            name));
  }
  return Slot{.confirmed = ParseLsn(row.Text("confirmed_flush_lsn")),
              .retained_bytes = row.Integer("retained"),
              .pending_bytes = row.Integer("pending"),
              .lost = row.Flag("lost"),
              .holder = static_cast<int>(row.Integer("active_pid"))};
}

std::optional<Slot> SeizeSlot(pg::Connection& connection, const std::string& name) {
  auto deadline = SteadyClock::now() + kSeizeTimeout;
  for (;;) {
    std::optional<Slot> slot = ReadSlot(connection, name);
    if (!slot || slot->holder == 0) return slot;
    if (SteadyClock::now() > deadline) {
      throw Error(
          ErrorKind::kTransient,
          std::format("the replication slot {} is in use by server process {}", name, slot->holder),
          "Stop the program that reads it. Tarn needs a slot of its own.");
    }
    connection.Query(R"sql(
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE pid = $1 AND usename = session_user AND application_name = current_setting('application_name'))sql",
                     {std::to_string(slot->holder)});
    std::this_thread::sleep_for(kPollInterval);
  }
}

Lsn CreateSlot(pg::Connection& connection, const std::string& name) {
  for (const pg::Row& row :
       connection.Query("SELECT pid FROM pg_stat_activity WHERE backend_xid IS NOT NULL LIMIT 1")) {
    LogNotice(
        "the new replication slot waits for open transactions, such as that of server process " +
        row.Text("pid"));
  }
  return ParseLsn(
      connection
          .QueryRow("SELECT lsn FROM pg_create_logical_replication_slot($1, 'pgoutput')", {name})
          .Text("lsn"));
}

void AdvanceSlot(pg::Connection& connection, const std::string& name, Lsn position) {
  connection.Query("SELECT pg_replication_slot_advance($1, $2)", {name, FormatLsn(position)});
}

void DropSlot(pg::Connection& connection, const std::string& name) {
  connection.Query("SELECT pg_drop_replication_slot($1)", {name});
}

Lsn FlushedPosition(pg::Connection& connection) {
  auto read = [&](const char* function) {
    return ParseLsn(connection.QueryRow(std::format("SELECT {}() AS lsn", function)).Text("lsn"));
  };
  // Not pg_current_wal_lsn(), which an asynchronous commit may lie beyond.
  Lsn position = read("pg_current_wal_insert_lsn");
  if (read("pg_current_wal_flush_lsn") >= position) return position;
  // An empty commit makes even an idle server write past the position, and flush that far.
  connection.Query("SET LOCAL synchronous_commit = local; SELECT pg_current_xact_id()");
  while (read("pg_current_wal_flush_lsn") < position) std::this_thread::sleep_for(kPollInterval);
  return position;
}

}  // namespace tarn::postgres
