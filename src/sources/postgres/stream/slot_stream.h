#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sources/postgres/stream/replication_socket.h"

namespace tarn::postgres {

// Reads the changes of a slot, starting at an offset. On a replication connection the server makes
// one send call for each message. So a large backlog is first read through SQL, which is several
// times faster.
class SlotStream {
 public:
  SlotStream(const Server& server, std::string slot, std::string publication,
             ReplicationOffset offset, std::vector<Subscription> subscriptions);

  // Reads for a short time, or until the stream first passes `target`, which the server must have
  // flushed to disk. May stop inside a transaction. Throws BrokenStream if the offset does not
  // belong to this server's WAL.
  void Read(Lsn target, Duration idle_wait);
  void Deliver() { output_.Deliver(); }

  const ReplicationOffset& offset() const { return output_.offset(); }
  bool in_transaction() const { return output_.in_transaction(); }
  bool Reached(Lsn target) const { return output_.past_offset() && offset().position >= target; }

  // While this is true, Read makes no progress until Acknowledge is called.
  bool awaits_acknowledgement() const { return window_ == Window::kRead; }

  // Call this once an offset with this position is stored durably. The server may then discard the
  // WAL before it.
  void Acknowledge(Lsn stored);
  // Releases the slot, and has the server free the WAL that the slot no longer needs.
  void Close();

 private:
  enum class Window : uint8_t { kNone, kReading, kRead };

  void Open(Lsn target);
  // Samples the WAL after `from`. If it has few changes, returns how many messages a longer window
  // may hold. Otherwise returns nullopt.
  std::optional<int64_t> CountIfSparse(Lsn from);
  std::string Peek(Lsn end) const;
  void ReadWindow(SteadyClock::time_point until);
  void ReadSocket(Lsn target, SteadyClock::time_point until, Duration idle_wait);

  const Server& server_;
  std::string slot_;
  std::string publication_;
  pg::Connection sql_;
  Lsn confirmed_;
  PgOutput output_;
  // A window is a stretch of the backlog that one query reads.
  Window window_ = Window::kNone;
  Lsn window_end_ = 0;
  // How many more messages end the window, if it has a limit.
  std::optional<int64_t> window_messages_;
  std::optional<ReplicationSocket> socket_;
};

}  // namespace tarn::postgres
