// The interface between the CDC pipeline and a source database. docs/adding-a-source.md explains
// how to implement it.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "config/section.h"
#include "core/finding.h"
#include "sources/database/change_stream.h"
#include "sources/database/slots.h"
#include "sources/database/snapshot.h"

namespace tarn::database {

enum class PathPresence : uint8_t {
  kFound,
  kMissing,  // The column has values, and none has the member.
  kUnknown,  // The column has no value yet, or the table is locked.
};

// The tables as the last sync stored them, by "schema.table".
using KnownTables = std::map<std::string, const Table*>;

// What Source::Prepare and Source::StartAfresh would do.
struct Preparation {
  std::vector<Table> tables;
  std::vector<std::string> to_create;  // Such as "a replication slot".
};

struct LogRetention {
  std::optional<int64_t> retained_bytes;  // Of log that the server keeps for Tarn.
  std::string note;                       // Why that is not known.
};

enum class SnapshotUse : uint8_t {
  // The stream will go on from the snapshot. So every transaction on a streamed table must either
  // be in the snapshot, or be still to come in the stream.
  kCopy,
  kVerify,
};

// Evaluates a row filter. Each row has the text of TableDetail::FilterColumns, with nothing for
// NULL. Returns whether each passes, or nothing if the filter fails on one of them.
using TextRows = std::vector<std::vector<std::optional<std::string>>>;
using FilterTest = std::function<std::optional<std::vector<bool>>(const TextRows&)>;

// An open connection to one database. The const methods are safe to call from any thread, and the
// others are for one thread at a time. It must outlive the streams and readers that it opens.
class Source {
 public:
  virtual ~Source() = default;

  // These change nothing in the database.

  // The checks of `tarn debug`.
  virtual std::vector<Finding> Diagnose() = 0;
  // The selected tables as they are now. Those that are `unpublished` must not be read.
  virtual std::vector<Table> Describe() = 0;
  // Whether Describe may give anything else than it, or Prepare, last gave. It is called before
  // each commit, so it should be much cheaper than Describe.
  virtual bool DescriptionMayBeStale() { return true; }
  // For `tarn plan`.
  virtual Preparation PreviewPrepare(const KnownTables& known) = 0;
  // The tables of extensions and platforms that Describe leaves out, each with the reason.
  virtual std::map<std::string, std::string> SystemTables() { return {}; }
  // Warnings about rows of these tables that a user may expect in the lake and will not find.
  virtual std::vector<std::string> DescribeOmissions(std::span<const Table> /*tables*/) {
    return {};
  }
  // Whether any JSON value of the column has the member at `path`, which begins with its name.
  virtual PathPresence SearchPath(const Table& table, const Column& column,
                                  const std::string& path) const = 0;
  // Throws kConflict if the table no longer has that shape. `stop` interrupts the reader.
  virtual std::unique_ptr<SnapshotReader> OpenSnapshot(const Table& table,
                                                       const Projection& projection,
                                                       SnapshotUse use,
                                                       const std::stop_token& stop) const = 0;
  // Needed only if TableDetail::FilterColumns gives any.
  virtual FilterTest OpenFilter(const Table& /*table*/) const { return nullptr; }
  // In words for `tarn status`: what holds up a copy of the table, or the stream, if anything does.
  virtual std::optional<std::string> CopyBlocker(const Table& /*table*/) { return std::nullopt; }
  virtual std::optional<std::string> StreamBlocker() { return std::nullopt; }

  // These are called only if the options say to stream, and change nothing either.

  // Throws unless the server and the role allow streaming.
  virtual void RequireStreaming() {}
  // Why the stream cannot go on from `offset`, if it cannot. With no offset, it never can.
  virtual std::optional<std::string> FindBreak(const std::optional<Offset>& offset) = 0;
  // A position that is after every commit so far, and that a stream can reach.
  virtual Position CurrentPosition() = 0;
  virtual LogRetention Retention() { return {}; }

  // These need the connection's lease.

  // Has the database log the changes of the selected tables, and then describes those.
  virtual std::vector<Table> Prepare(const KnownTables& known) = 0;
  // An offset at the present, from which a stream can start. While that has to wait, `on_wait` is
  // called now and then with a sentence that says what for.
  virtual Offset StartAfresh(const std::function<void(const std::string&)>& on_wait) = 0;
  virtual std::unique_ptr<ChangeStream> OpenStream(const Offset& offset,
                                                   std::vector<Subscription> subscriptions) = 0;
  // Removes what Tarn has made in the database, and names each thing.
  virtual std::vector<std::string> Disconnect() { return {}; }
  // Records the slot that the connection is set to use. It is called before the slot is made, so
  // that none exists without a record, and with `released` after Disconnect.
  virtual void RecordSlot(const SlotStore& /*store*/, const std::string& /*connection*/,
                          bool /*released*/) {}
};

// One kind of database. sources/registry.cc lists them all.
class SourceType {
 public:
  virtual ~SourceType() = default;

  // The value of `type` in tarn.yaml.
  virtual std::string name() const = 0;
  // The keys of a connection that Parse reads, beyond those that every database has.
  virtual std::vector<std::string> keys() const = 0;
  virtual void Parse(const Section& section, Options& options) const = 0;

  // For `tarn init`: whether the URL is of this type, the name of its database or else nothing, and
  // the lines of tarn.yaml to follow `type` and `url`.
  virtual bool Accepts(const Secret& url) const = 0;
  virtual std::string DatabaseName(const Secret& url) const = 0;
  virtual std::string StarterKeys() const = 0;

  // Connects. `own_name` is for whatever Tarn makes in the database, and for its sessions there.
  virtual std::unique_ptr<Source> Open(const Options& options,
                                       const std::string& own_name) const = 0;
  // The reverse of TableDetail::ToJson.
  virtual Table LoadTable(const Json& stored) const = 0;
  // Null if this kind of database has no slots.
  virtual std::unique_ptr<AbandonedSlots> OpenAbandonedSlots(const SlotContext& /*context*/) const {
    return nullptr;
  }
};

}  // namespace tarn::database
