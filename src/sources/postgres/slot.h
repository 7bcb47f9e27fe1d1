#pragma once

#include <optional>
#include <string>

#include "sources/postgres/server.h"

namespace tarn::postgres {

struct Slot {
  Lsn confirmed = 0;
  int64_t retained_bytes = 0;
  int64_t pending_bytes = 0;  // Of WAL after the confirmed position.
  bool lost = false;          // The server has invalidated it.
  int holder = 0;             // The process that is reading it, if any.
};

// Throws if the name belongs to a slot of another database or kind.
std::optional<Slot> ReadSlot(pg::Connection& connection, const std::string& name);

// The same, once nobody reads it. The caller holds the lease, so a reader with the connection's own
// application name is left over from a dead or frozen Tarn, and is ended.
std::optional<Slot> SeizeSlot(pg::Connection& connection, const std::string& name);

// Waits, as the server must, for the transactions that are now writing. Returns where it starts.
Lsn CreateSlot(pg::Connection& connection, const std::string& name);
void AdvanceSlot(pg::Connection& connection, const std::string& name, Lsn position);
void DropSlot(pg::Connection& connection, const std::string& name);

// A position after every commit so far. Returns once the log is on disk up to there, because a
// stream can reach no further.
Lsn FlushedPosition(pg::Connection& connection);

}  // namespace tarn::postgres
