#include "sources/postgres/session.h"

#include <algorithm>
#include <format>
#include <future>

#include "core/log.h"
#include "core/text.h"
#include "sources/postgres/catalog/discovery.h"
#include "sources/postgres/catalog/system_tables.h"
#include "sources/postgres/hosting.h"
#include "sources/postgres/snapshot/blockers.h"
#include "sources/postgres/stream/publication.h"
#include "sources/postgres/stream/standby.h"

namespace tarn::postgres {
namespace {

constexpr Duration kSlotWaitInterval{500};
constexpr int kFirstToDecodeOnStandby = 160'000;

[[noreturn]] void RefuseStreaming(ErrorKind kind, const std::string& cause,
                                  const std::string& fix) {
  throw Error(kind, "cannot stream changes: " + cause, fix + ", or set `method: xmin`.");
}

}  // namespace

Session::Session(Options options, const std::string& own_name)
    : options_(std::move(options)),
      own_name_(own_name),
      slot_(options_.slot.empty() ? own_name : options_.slot),
      publication_(options_.publication.empty() ? own_name : options_.publication),
      server_(options_, own_name),
      connection_(server_.Connect()) {
  // This connection runs only short statements, which wait for no table lock. So if its session
  // looks busy for the whole timeout, it has frozen in the middle of a statement.
  connection_.SetTimeout(options_.waits.timeout);
}

std::vector<Table> Session::Describe(bool as_if_published) {
  connection_.Query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  catalog_version_.Record(connection_);
  std::vector<Table> tables = DescribeTables(connection_, options_.selection);
  bool is_given = !options_.publication.empty();
  std::optional<Publication> publication =
      options_.streams || is_given ? ReadPublication(connection_, publication_) : std::nullopt;
  // Someone may have added a row filter or a column list to Tarn's own publication too.
  if (publication) boundary_.ApplyPublication(connection_, *publication, is_given, tables);
  connection_.Query("COMMIT");
  if (is_given && !publication) {
    throw Error(ErrorKind::kNotFound,
                std::format("the publication {} does not exist", publication_),
                "Correct `publication`, or have an administrator run:\n" +
                    CreatePublicationSql(connection_, publication_, tables));
  }
  boundary_.ApplyWhere(connection_, options_, tables);
  for (Table& table : tables) {
    bool to_be_added = as_if_published && options_.streams && options_.publication.empty() &&
                       table.obstacle.empty();
    if (publication && options_.streams && !table.unpublished) MarkPublishing(*publication, table);
    if (to_be_added && !table.streamed() &&
        (!publication || !publication->tables.contains(table.oid)))
      table.publishing = "planned";
    if (!options_.streams || table.streamed()) table.obstacle.clear();
  }
  return tables;
}

bool Session::HasPublication() { return ReadPublication(connection_, publication_).has_value(); }

std::map<std::string, std::string> Session::SystemTables() {
  return FindUnnamedSystemTables(connection_, options_.selection);
}

std::optional<Slot> Session::FindSlot() { return ReadSlot(connection_, slot_); }

bool Session::HasUsableSlot() {
  std::optional<Slot> slot = FindSlot();
  return slot && !slot->awaits_promotion;
}

int64_t Session::Timeline() {
  if (primary_timeline_ != 0) return primary_timeline_;
  if (IsStandby()) {
    if (!standby_replication_) standby_replication_ = server_.ConnectForReplication();
    return ReadTimeline(*standby_replication_);
  }
  standby_replication_.reset();
  pg::Connection replication = server_.ConnectForReplication();
  return primary_timeline_ = ReadTimeline(replication);
}

std::optional<std::string> Session::StreamBlocker() {
  std::optional<std::string> standby = FindAbsentStandby(connection_);
  if (!standby || !FindSlot().value_or(Slot()).failover) return std::nullopt;
  return std::format(
      "the server holds back changes until the standby with the slot {} has them. Start that "
      "standby, or take its slot out of synchronized_standby_slots",
      *standby);
}

std::optional<std::string> Session::FindBreak(const std::optional<ReplicationOffset>& offset) {
  if (!offset) return "it has a new replication slot";
  std::optional<Slot> slot = FindSlot();
  if (!slot) return "the replication slot is gone";
  if (slot->lost) return "the server has invalidated the replication slot";
  if (offset->origin != Origin())
    return "the database, the slot or the publication is not the one that was followed";
  // START_REPLICATION would silently skip ahead to the slot's position.
  if (slot->confirmed > offset->position)
    return "the replication slot has moved past changes that the lake lacks";
  // A promoted standby writes different WAL at the positions that it had not received from the old
  // primary.
  if (offset->timeline != 0 && offset->timeline != Timeline()) {
    pg::Connection replication = server_.ConnectForReplication();
    if (!HasHistory(replication, offset->timeline, offset->position))
      return "the server was promoted or restored without the last changes that were read";
  }
  pg::Row wal = connection_.QueryRow(
      std::format("SELECT pg_is_in_recovery() AS standby, {} AS lsn", kDecodableEndSql));
  if (ParseLsn(wal.Text("lsn")) >= offset->position) return std::nullopt;
  if (!wal.Flag("standby")) return "the database was restored to an earlier state";
  throw Error(ErrorKind::kTransient, "the standby has not yet replayed what the lake has",
              "Check that it is following its primary.");
}

void Session::RequireStreaming() {
  pg::Row server = connection_.QueryRow(R"sql(
      SELECT current_setting('wal_level') AS wal_level, pg_is_in_recovery() AS standby,
             current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots) AS free_slots)sql");
  if (server.Flag("standby") && connection_.server_version() < kFirstToDecodeOnStandby) {
    RefuseStreaming(ErrorKind::kInvalidInput,
                    "the server is a standby, and those decode only from PostgreSQL 16 on",
                    "Point `url` at the primary");
  }
  if (server.Text("wal_level") != "logical") {
    RefuseStreaming(ErrorKind::kInvalidInput,
                    std::format("wal_level is \"{}\"", server.Text("wal_level")),
                    AdviceFor(connection_).enable_decoding +
                        (server.Flag("standby") ? ", on the primary too" : ""));
  }
  std::optional<Slot> slot = FindSlot();
  if (slot && slot->awaits_promotion) {
    // The error is transient, because a failover may be in progress.
    RefuseStreaming(ErrorKind::kTransient,
                    std::format("the server is a standby, and can read its copy of the slot {} "
                                "only once it is promoted",
                                slot_),
                    "Point `url` at the primary, or name another `slot` to decode on the standby");
  }
  if (!slot && server.Integer("free_slots") <= 0) {
    RefuseStreaming(
        ErrorKind::kInvalidInput, "all replication slots are in use",
        "Drop one or raise max_replication_slots " + AdviceFor(connection_).settings_place);
  }
  RequireReplicationLogin();
  if (server.Flag("standby") && options_.publication.empty() && !HasPublication()) {
    throw Error(ErrorKind::kInvalidInput, "cannot create a publication: the server is a standby",
                "Run this on the primary, or set `method: xmin`:\n" +
                    CreatePublicationSql(connection_, publication_, Describe()));
  }
}

// Hosted services grant replication in their own ways, so the only reliable test is to open a
// replication connection, as Timeline() does.
void Session::RequireReplicationLogin() try { Timeline(); } catch (const Error& error) {
  std::string_view words = error.what();
  bool lacks_role = words.contains("replication role") || words.contains("rds_replication");
  if (!lacks_role && error.retryable()) throw;
  if (!lacks_role && error.kind() != ErrorKind::kDenied)
    throw error.Within("cannot stream changes");
  std::string fix = AdviceFor(connection_).grant_replication;
  if (options_.make_password) fix += " and set rds.iam_auth_for_replication to 1";
  RefuseStreaming(ErrorKind::kDenied, error.what(), fix);
}

std::vector<Table> Session::Publish() {
  if (!options_.streams || !options_.publication.empty()) return Describe();
  if (!HasPublication()) CreatePublication(connection_, publication_, Describe());
  if (std::optional<Publication> publication = ReadPublication(connection_, publication_)) {
    connection_.Query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    std::vector<Table> tables = DescribeTables(connection_, options_.selection);
    connection_.Query("COMMIT");
    UpdatePublication(connection_, *publication, tables);
  }
  return Describe();
}

ReplicationOffset Session::StartAfresh(const std::function<void(const std::string&)>& on_wait) {
  std::optional<Slot> slot = SeizeSlot(connection_, slot_);
  if (slot && slot->lost) DropSlot(connection_, slot_);
  Lsn position = 0;
  if (slot && !slot->lost) {
    // Skips the WAL that the slot has retained. It may be older than the publication, and could
    // then not be decoded.
    position = std::max(Position(), slot->confirmed);
    // Advancing can take longer than `connection_` allows.
    pg::Connection long_running = server_.Connect();
    AdvanceSlot(long_running, slot_, position);
  } else {
    position = AwaitNewSlot(on_wait);
  }
  return {
      .origin = Origin(), .position = position, .last_commit = position, .timeline = Timeline()};
}

Lsn Session::AwaitNewSlot(const std::function<void(const std::string&)>& on_wait) {
  pg::Connection long_running = server_.Connect();
  std::future<Lsn> created =
      std::async(std::launch::async, [&] { return CreateSlot(long_running, slot_); });
  try {
    while (created.wait_for(kSlotWaitInterval) == std::future_status::timeout) {
      if (std::optional<std::string> blocker = FindSlotBlocker(connection_)) on_wait(*blocker);
    }
  } catch (...) {
    long_running.Interrupt();
    throw;
  }
  return created.get();
}

// Makes Tarn's own slot a failover slot. It is not one yet if it was created on a standby, before
// an upgrade of the server, or by an earlier release of Tarn.
void Session::EnableFailover() {
  if (!options_.slot.empty() || !HasFailoverSlots(connection_)) return;
  std::optional<Slot> slot = SeizeSlot(connection_, slot_);
  if (!slot || slot->lost || slot->failover) return;
  try {
    server_.ConnectForReplication().Query(
        std::format("ALTER_REPLICATION_SLOT {} (FAILOVER true)", QuoteIdentifier(slot_)));
  } catch (const pg::ServerError& error) {
    if (error.retryable()) throw;
    LogWarning(std::format("the slot {} will not follow a failover: {}", slot_, error.what()));
  }
}

std::unique_ptr<SlotStream> Session::OpenStream(const ReplicationOffset& offset,
                                                std::vector<Subscription> subscriptions) {
  EnableFailover();
  auto session = std::make_shared<FilterSession>(server_);
  for (Subscription& subscription : subscriptions) subscription.filter_session = session;
  return std::make_unique<SlotStream>(server_, slot_, publication_, offset,
                                      std::move(subscriptions));
}

std::vector<std::string> Session::DropOwnSlot() {
  if (ReadSlot(connection_, own_name_).value_or(Slot()).awaits_promotion) return {};
  if (!SeizeSlot(connection_, own_name_)) return {};
  DropSlot(connection_, own_name_);
  return {"replication slot " + own_name_};
}

std::vector<std::string> Session::DropOwnPublication() {
  if (!options_.publication.empty() || IsStandby() || !HasPublication()) return {};
  std::string sql = "DROP PUBLICATION " + QuoteIdentifier(own_name_);
  try {
    connection_.Query(sql);
  } catch (const pg::ServerError& error) {
    throw Error(error.kind(), error.what(), "Have its owner run " + sql);
  }
  return {"publication " + own_name_};
}

std::vector<std::string> Session::Disconnect() {
  std::vector<std::string> dropped = DropOwnSlot();
  std::ranges::move(DropOwnPublication(), std::back_inserter(dropped));
  return dropped;
}

bool Session::IsStandby() { return InRecovery(connection_); }

std::string Session::InstanceId() {
  pg::Row server =
      connection_.QueryRow("SELECT extract(epoch FROM pg_postmaster_start_time()) AS started");
  return DatabaseId() + "/" + server.Text("started");
}

std::string Session::DatabaseId() {
  return connection_
      .QueryRow(R"sql(
      SELECT concat_ws('/', (pg_control_system()).system_identifier, oid) AS id
      FROM pg_database WHERE datname = current_database())sql")
      .Text("id");
}

std::optional<std::string> Session::CopyBlocker(const Table& table) {
  return FindCopyBlocker(connection_, table);
}

std::string Session::Origin() {
  return connection_
      .QueryRow(R"sql(
      SELECT concat_ws('/', $1::text, $2::text,
                       (SELECT oid FROM pg_publication WHERE pubname = $3)) AS origin)sql",
                {DatabaseId(), slot_, publication_})
      .Text("origin");
}

}  // namespace tarn::postgres
