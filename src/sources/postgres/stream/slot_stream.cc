#include "sources/postgres/stream/slot_stream.h"

#include <format>

#include "core/text.h"
#include "sources/postgres/snapshot/binary_copy.h"
#include "sources/postgres/stream/slot.h"

namespace tarn::postgres {
namespace {

constexpr Lsn kBacklogBytes = 16 * kMegabyte;
// The server holds a window's changes in a temporary file.
constexpr Lsn kWindowBytes = 1024 * kMegabyte;
// After a checkpoint, the WAL is mostly full-page images with few changes. A window over such WAL
// can be longer, if its number of messages is limited too.
constexpr Lsn kSparseWindowBytes = 4 * kWindowBytes;
constexpr Lsn kSampleBytes = 64 * kMegabyte;
constexpr int64_t kSparseFileBytes = 512 * kMegabyte;
constexpr int64_t kMessageOverheadBytes = 64;
// Full-page images are densest at the start, so later WAL may have this many times more changes per
// byte than the sample.
constexpr int64_t kMostThickening = 8;
constexpr Duration kReadSlice{50};
constexpr int kMessagesPerClockCheck = 256;
// The caller limits the memory of all tables together, and can do so only between calls of Read.
constexpr int64_t kReadSliceBytes = 32 * kMegabyte;

Lsn ConfirmedPosition(pg::Connection& connection, const std::string& name,
                      const ReplicationOffset& offset) {
  std::optional<Slot> slot = SeizeSlot(connection, name);
  if (!slot || slot->lost || slot->confirmed > offset.position)
    throw BrokenStream("the replication slot was lost");
  return slot->confirmed;
}

}  // namespace

SlotStream::SlotStream(const Server& server, std::string slot, std::string publication,
                       ReplicationOffset offset, std::vector<Subscription> subscriptions)
    : server_(server),
      slot_(std::move(slot)),
      publication_(std::move(publication)),
      sql_(server.Connect()),
      confirmed_(ConfirmedPosition(sql_, slot_, offset)),
      output_(std::move(offset), confirmed_, std::move(subscriptions), HasUncheckedText(sql_)) {}

void SlotStream::Read(Lsn target, Duration idle_wait) {
  try {
    if (!socket_ && window_ == Window::kNone) Open(target);
    auto until = SteadyClock::now() + kReadSlice;
    if (window_ == Window::kReading) ReadWindow(until);
    if (socket_) ReadSocket(target, until, idle_wait);
  } catch (const pg::ServerError& error) {
    const std::string& state = error.sql_state();
    if ((state == "53400" || state == "53100") && window_ == Window::kReading &&
        !in_transaction()) {
      // The server has no room for the temporary file. The replication connection needs none.
      window_ = Window::kNone;
      socket_.emplace(server_, slot_, publication_, confirmed_);
      return;
    }
    // A retry would fail on the same text that cannot be converted, or the same missing object.
    if (state.starts_with("22") || state == "42704" || state == "55000")
      throw BrokenStream(error.what());
    throw;
  }
}

void SlotStream::Acknowledge(Lsn stored) {
  if (!output_.past_offset() || window_ == Window::kReading) return;
  // The next window starts at the slot's position, and must not repeat any of this one.
  if (window_ == Window::kRead && stored < offset().position) return;
  window_ = Window::kNone;
  if (stored <= confirmed_) return;
  confirmed_ = stored;
  if (socket_) {
    socket_->Confirm(confirmed_);
  } else {
    AdvanceSlot(sql_, slot_, confirmed_);
  }
}

void SlotStream::Close() {
  if (window_ == Window::kReading) return;
  if (socket_) socket_->Close();
  socket_.reset();
  // The slot's restart_lsn advances only while the server reads WAL that is already confirmed.
  AdvanceSlot(sql_, slot_, confirmed_);
}

void SlotStream::Open(Lsn target) {
  if (target < confirmed_ + kBacklogBytes) {
    socket_.emplace(server_, slot_, publication_, confirmed_);
    return;
  }
  window_ = Window::kReading;
  Lsn from = offset().position;
  window_messages_.reset();
  // A message limit is used only if the window starts at the offset. Otherwise, messages that are
  // read a second time could use up the limit.
  if (target > from + kWindowBytes && confirmed_ == from) window_messages_ = CountIfSparse(from);
  window_end_ = std::min(target, from + (window_messages_ ? kSparseWindowBytes : kWindowBytes));
  StartBinaryCopy(sql_, "SELECT data FROM " + Peek(window_end_));
}

std::optional<int64_t> SlotStream::CountIfSparse(Lsn from) {
  pg::Row sample =
      sql_.QueryRow("SELECT count(*) AS messages, coalesce(sum(length(data)), 0) AS bytes FROM " +
                    Peek(from + kSampleBytes));
  constexpr int64_t kSamples = kSparseWindowBytes / kSampleBytes;
  int64_t messages = sample.Integer("messages");
  int64_t bytes = sample.Integer("bytes") + (messages * kMessageOverheadBytes);
  if (messages == 0 || bytes * kSamples > kSparseFileBytes) return std::nullopt;
  return messages * std::min(kSparseFileBytes / bytes, kSamples * kMostThickening);
}

std::string SlotStream::Peek(Lsn end) const {
  return std::format(
      "pg_logical_slot_peek_binary_changes({}, '{}', {}, 'proto_version', '1', "
      "'publication_names', {})",
      QuoteLiteral(slot_), FormatLsn(end),
      window_messages_ ? std::to_string(*window_messages_) : "NULL",
      QuoteLiteral(QuoteIdentifier(publication_)));
}

void SlotStream::ReadWindow(SteadyClock::time_point until) {
  int64_t bytes = 0;
  for (int count = 1;
       count % kMessagesPerClockCheck != 0 || in_transaction() || SteadyClock::now() < until;
       ++count) {
    std::optional<WireReader> row = NextCopyRow(sql_);
    if (!row) {
      // If the message limit was reached, the server may have stopped before the window's end.
      if (!window_messages_ || *window_messages_ > 0) output_.Reach(window_end_);
      window_ = Window::kRead;
      return;
    }
    if (window_messages_) --*window_messages_;
    std::string_view message = row->Bytes(row->Read<uint32_t>());
    output_.Decode(message);
    bytes += std::ssize(message);
    if (bytes >= kReadSliceBytes) return;
    if (in_transaction() && count % kMessagesPerClockCheck == 0 &&
        SteadyClock::now() > until + kReadSlice)
      return;
  }
}

void SlotStream::ReadSocket(Lsn target, SteadyClock::time_point until, Duration idle_wait) {
  bool behind = !Reached(target);
  bool waited = false;
  // When the time is up, read a little longer to reach the end of a transaction, because the caller
  // can commit to the lake only there.
  while (SteadyClock::now() < (in_transaction() ? until + kReadSlice : until)) {
    if (socket_->Receive(output_)) {
      if (behind && Reached(target) && !in_transaction()) return;
      continue;
    }
    if (waited && !in_transaction()) return;
    if (behind && !waited) socket_->RequestPosition();
    socket_->Wait(idle_wait);
    waited = true;
  }
}

}  // namespace tarn::postgres
