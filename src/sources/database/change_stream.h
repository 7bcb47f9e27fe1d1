// Reading a database's log of changes.
#pragma once

#include <functional>
#include <optional>

#include "core/change_batch.h"
#include "core/time.h"
#include "sources/database/position.h"
#include "sources/database/table.h"

namespace tarn::database {

// The stream cannot go on from its offset, so every table needs a new copy.
class BrokenStream : public Error {
 public:
  explicit BrokenStream(const std::string& cause) : Error(ErrorKind::kConflict, cause) {}
};

// A table whose changes are wanted. A change that cannot be matched to the table's columns beyond
// doubt is delivered as Operation::kGap.
struct Subscription {
  Table table;
  Projection projection;
  // The table's previous shape. The stream may still be in that time, or between the two.
  std::optional<Table> former;
  std::function<void(ChangeBatch)> deliver;
};

// Committed transactions from an offset on, in order of commit. For one thread at a time, which
// need not be the thread that is using the Source.
class ChangeStream {
 public:
  virtual ~ChangeStream() = default;

  // Reads for a moment, or until the stream first passes `target`. It waits up to `idle_wait` if
  // there is nothing to read, and may stop inside a transaction. Throws BrokenStream.
  virtual void Read(const Position& target, Duration idle_wait) = 0;
  // Hands all that has been read to the subscriptions. Read may do so too.
  virtual void Deliver() = 0;

  virtual bool in_transaction() const = 0;
  virtual Position position() const = 0;
  // False until the stream has checked that it goes on from its offset, whatever the target is.
  virtual bool Reached(const Position& target) const = 0;
  // What to store with the changes that have been delivered. Not inside a transaction.
  virtual Offset offset() = 0;

  // If true, the tables are described again before each commit. A source whose log has DDL can
  // return false until it has read some.
  virtual bool schema_may_have_changed() const { return true; }
  // If true, Read makes no progress until Acknowledge has been called.
  virtual bool awaits_acknowledgement() const { return false; }

  // The result of the last call of offset() is stored durably, so the server may discard the log
  // before it. The stream may have been read further since that call.
  virtual void Acknowledge() {}
  // An orderly end, after the last Acknowledge.
  virtual void Close() {}
};

}  // namespace tarn::database
