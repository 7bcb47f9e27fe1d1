#include "sources/postgres/source.h"

#include "sources/postgres/catalog/new_partitions.h"
#include "sources/postgres/catalog/omissions.h"
#include "sources/postgres/catalog/table_detail.h"
#include "sources/postgres/catalog/views.h"
#include "sources/postgres/filter/filter_queries.h"
#include "sources/postgres/session.h"
#include "sources/postgres/slots/slot_records.h"
#include "sources/postgres/snapshot/path_search.h"
#include "sources/postgres/snapshot/snapshot_reader.h"

namespace tarn::postgres {
namespace {

using database::KnownTables;
using database::Offset;
using database::Position;

ReplicationOffset NativeOffset(const Offset& offset) { return Json(offset); }
Offset WrapOffset(const ReplicationOffset& offset) { return Json(offset); }

class PostgresStream final : public database::ChangeStream {
 public:
  PostgresStream(Session& session, std::unique_ptr<SlotStream> stream)
      : session_(session), stream_(std::move(stream)) {}

  void Read(const Position& target, Duration idle_wait) override {
    stream_->Read(std::get<Lsn>(target.value), idle_wait);
  }
  void Deliver() override { stream_->Deliver(); }

  bool in_transaction() const override { return stream_->in_transaction(); }
  Position position() const override { return {stream_->offset().position}; }
  bool Reached(const Position& target) const override {
    return stream_->Reached(std::get<Lsn>(target.value));
  }
  Offset offset() override {
    ReplicationOffset offset = stream_->offset();
    offset.timeline = session_.Timeline();
    stored_ = offset.position;
    return WrapOffset(offset);
  }

  bool awaits_acknowledgement() const override { return stream_->awaits_acknowledgement(); }
  void Acknowledge() override { stream_->Acknowledge(stored_); }
  void Close() override { stream_->Close(); }

 private:
  Session& session_;
  std::unique_ptr<SlotStream> stream_;
  Lsn stored_ = 0;  // The position at the last call of offset().
};

std::vector<bool> EvaluateRows(pg::Connection& connection, const Table& table,
                               const database::TextRows& rows) {
  TextColumns columns(table.filter.columns);
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) columns.Add(i, row[i]);
    columns.EndRow();
  }
  BeginFiltering(connection, table.filter);
  std::vector<bool> passes = EvaluateFilter(connection, table, columns);
  connection.Query("COMMIT");
  return passes;
}

class PostgresSource final : public database::Source {
 public:
  PostgresSource(const Options& options, const std::string& own_name)
      : session_(options, own_name), pool_(session_.server()) {}

  std::vector<Finding> Diagnose() override { return session_.Diagnose(); }
  std::vector<database::Table> Describe() override { return Complete(session_.Describe(), {}); }
  bool DescriptionMayBeStale() override { return session_.CatalogMayHaveChanged(); }

  database::Preparation PreviewPrepare(const KnownTables& known) override {
    Recall(known);
    database::Preparation preparation;
    preparation.tables = Complete(session_.Describe(/*as_if_published=*/true), known);
    if (!session_.options().streams) return preparation;
    if (!session_.HasPublication()) preparation.to_create.emplace_back("a publication");
    if (auto slot = session_.FindSlot(); !slot || slot->lost)
      preparation.to_create.emplace_back("a replication slot");
    return preparation;
  }

  std::map<std::string, std::string> SystemTables() override { return session_.SystemTables(); }

  std::vector<std::string> DescribeOmissions(std::span<const database::Table> tables) override {
    return postgres::DescribeOmissions(session_.options(), tables);
  }

  // The search opens its own connection, because scanning the table can take longer than the
  // Session's timeout.
  database::PathPresence SearchPath(const database::Table& table, const database::Column& column,
                                    const std::string& path) const override {
    pg::Connection connection = session_.server().Connect();
    return postgres::SearchPath(connection, Native(table), *Native(table).FindColumn(column.number),
                                path);
  }

  std::unique_ptr<database::SnapshotReader> OpenSnapshot(
      const database::Table& table, const database::Projection& projection,
      database::SnapshotUse use, const std::stop_token& stop) const override {
    return OpenSnapshotReader(pool_, {projection, Native(table)}, use, stop);
  }

  database::FilterTest OpenFilter(const database::Table& table) const override {
    auto connection = std::make_shared<pg::Connection>(session_.server().Connect());
    return [connection, table](const database::TextRows& rows) -> std::optional<std::vector<bool>> {
      try {
        return EvaluateRows(*connection, Native(table), rows);
      } catch (const pg::ServerError& error) {
        if (error.retryable()) throw WithoutValues(error);
        return std::nullopt;
      }
    };
  }

  std::optional<std::string> CopyBlocker(const database::Table& table) override {
    return session_.CopyBlocker(Native(table));
  }
  std::optional<std::string> StreamBlocker() override { return session_.StreamBlocker(); }

  void RequireStreaming() override { session_.RequireStreaming(); }
  std::optional<std::string> FindBreak(const std::optional<Offset>& offset) override {
    return session_.FindBreak(offset.transform(NativeOffset));
  }
  Position CurrentPosition() override { return {session_.Position()}; }

  database::LogRetention Retention() override {
    std::optional<Slot> slot = session_.FindSlot();
    if (!slot || slot->lost)
      return {.note = "its replication slot is lost, so the next sync copies every table again"};
    return {.retained_bytes = slot->retained_bytes};
  }

  std::vector<database::Table> Prepare(const KnownTables& known) override {
    Recall(known);
    return Complete(session_.Publish(), known);
  }

  Offset StartAfresh(const std::function<void(const std::string&)>& on_wait) override {
    return WrapOffset(session_.StartAfresh([&](const std::string& blocker) {
      on_wait("the new replication slot waits for " + blocker);
    }));
  }

  std::unique_ptr<database::ChangeStream> OpenStream(
      const Offset& offset, std::vector<database::Subscription> subscriptions) override {
    std::vector<Subscription> native;
    native.reserve(subscriptions.size());
    for (database::Subscription& wanted : subscriptions) {
      native.push_back({.projection = {std::move(wanted.projection), Native(wanted.table)},
                        .deliver = std::move(wanted.deliver)});
      if (wanted.former) native.back().former = Native(*wanted.former);
    }
    return std::make_unique<PostgresStream>(
        session_, session_.OpenStream(NativeOffset(offset), std::move(native)));
  }

  std::vector<std::string> Disconnect() override { return session_.Disconnect(); }

  void RecordSlot(const database::SlotStore& store, const std::string& connection,
                  bool released) override {
    std::optional<SlotRecord> slot;
    if (session_.options().streams) {
      slot = DescribeSlot(connection, session_);
      slot->released = released;
      slot->is_missing &= !released;
    }
    SetCurrentSlot(store, connection, slot);
  }

 private:
  void Recall(const KnownTables& known) {
    for (const database::Table* table : std::views::values(known)) session_.Recall(Native(*table));
  }

  // Adds what the catalogs do not show: the keys declared in tarn.yaml, and which new partitions
  // were empty.
  std::vector<database::Table> Complete(std::vector<Table> tables, const KnownTables& known) {
    const auto& primary_keys = session_.options().primary_keys;
    std::vector<database::Table> wrapped;
    wrapped.reserve(tables.size());
    for (Table& table : tables) {
      std::string name = table.QualifiedName();
      if (known.contains(name))
        CheckNewPartitions(session_.server(), Native(*known.at(name)), table);
      if (primary_keys.contains(name)) DeclareKey(primary_keys.at(name), table);
      wrapped.push_back(Wrap(std::move(table)));
    }
    return wrapped;
  }

  Session session_;
  mutable ConnectionPool pool_;
};

}  // namespace

std::unique_ptr<database::Source> OpenSource(const Options& options, const std::string& own_name) {
  return std::make_unique<PostgresSource>(options, own_name);
}

}  // namespace tarn::postgres
