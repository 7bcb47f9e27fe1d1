#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/finding.h"
#include "sources/postgres/catalog/boundary.h"
#include "sources/postgres/catalog/catalog_version.h"
#include "sources/postgres/stream/slot.h"
#include "sources/postgres/stream/slot_stream.h"

namespace tarn::postgres {

// A connection to one database, which also manages the replication slot and the publication. Not
// thread-safe.
class Session {
 public:
  // Connects. `own_name` is the name of the slot and of the publication, unless `options` names
  // them.
  Session(Options options, const std::string& own_name);

  const Server& server() const { return server_; }
  const Options& options() const { return options_; }
  const std::string& slot_name() const { return slot_; }

  // The methods from here to Diagnose change nothing in the database.

  // Describes the selected tables as they are now or, with `as_if_published`, as they should be
  // after Publish(). Tables that an administrator's publication leaves out are marked
  // `unpublished`, and must not be read. Throws if that publication does not exist.
  std::vector<Table> Describe(bool as_if_published = false);
  // Returns false only if Describe would give the same as it last did.
  bool CatalogMayHaveChanged() { return catalog_version_.MayHaveChanged(connection_); }
  // Reuses the row filters that an earlier sync stored with `table`, so that Describe need not lock
  // the table to print them.
  void Recall(const Table& table) { boundary_.Recall(table); }
  bool HasPublication();
  // The tables of extensions and platforms that Describe leaves out, each with the reason.
  std::map<std::string, std::string> SystemTables();
  std::optional<Slot> FindSlot();
  // Whether the slot exists and can be read here. A standby's copy of its primary's slot cannot.
  bool HasUsableSlot();
  // The timeline that the server is on now.
  int64_t Timeline();
  // Returns why the server may delay the stream for a long time, or nullopt if there is no such
  // cause.
  std::optional<std::string> StreamBlocker();
  // The server's system identifier and the database's OID, as in "7312/16384".
  // ReplicationOffset::origin begins with this.
  std::string DatabaseId();
  // DatabaseId plus the server's start time, which distinguishes a database from a physical copy of
  // it.
  std::string InstanceId();
  bool IsStandby();
  // Describes the transaction that keeps a copy of `table` from starting, if there is one.
  std::optional<std::string> CopyBlocker(const Table& table);
  // Returns why streaming cannot resume from the given offset, or nullopt if it can.
  std::optional<std::string> FindBreak(const std::optional<ReplicationOffset>& offset);
  // Throws unless the server and the role allow streaming.
  void RequireStreaming();
  std::vector<Finding> Diagnose();

  // The caller must hold the Tarn connection's lease to call the public methods below.

  // Updates Tarn's own publication to hold the tables that can be streamed. Returns all the
  // selected tables.
  std::vector<Table> Publish();
  // Returns an offset at the current end of the WAL, after creating the slot or advancing it to
  // there. While the creation of a slot is blocked, `on_wait` is called periodically with a
  // description of what blocks it.
  ReplicationOffset StartAfresh(const std::function<void(const std::string&)>& on_wait);
  // A position that is after every commit so far, and that a stream can reach.
  Lsn Position() { return FlushedPosition(connection_); }
  std::unique_ptr<SlotStream> OpenStream(const ReplicationOffset& offset,
                                         std::vector<Subscription> subscriptions);
  // Drops the slot and the publication, unless an administrator manages them. Returns what it
  // dropped.
  std::vector<std::string> Disconnect();
  // The two steps of Disconnect. On a standby the publication belongs to the primary, so it is not
  // dropped.
  std::vector<std::string> DropOwnSlot();
  std::vector<std::string> DropOwnPublication();

 private:
  std::string Origin();
  void RequireReplicationLogin();
  Lsn AwaitNewSlot(const std::function<void(const std::string&)>& on_wait);
  void EnableFailover();

  Options options_;
  std::string own_name_;
  std::string slot_;
  std::string publication_;
  Server server_;
  pg::Connection connection_;
  Boundary boundary_;
  CatalogVersion catalog_version_;
  // A primary's timeline is cached, because it changes only with a restart, which also ends
  // `connection_`. A standby's timeline is read each time, through `standby_replication_`.
  int64_t primary_timeline_ = 0;
  std::optional<pg::Connection> standby_replication_;
};

}  // namespace tarn::postgres
