#include "server/pgwire/channel.h"

#include <format>

#include "core/text.h"
#include "server/pgwire/limits.h"

namespace tarn::pgwire {
namespace {

constexpr Duration kLastWords{200};

Fatal Closed() { return {"08006", "the connection was closed"}; }

}  // namespace

void Channel::Limit(int64_t bytes, Socket::Deadline deadline, Fatal late) {
  message_bytes_ = bytes;
  deadline_ = deadline;
  late_ = std::move(late);
}

std::string Channel::ReadPacket() { return TakeBody(); }

Message Channel::Read() {
  if (peeked_) return *std::exchange(peeked_, std::nullopt);
  char type = Take(1).front();
  std::string body = TakeBody();
  return {.type = type, .body = std::move(body)};
}

const Message& Channel::Peek() {
  if (!peeked_) peeked_ = Read();
  return *peeked_;
}

void Channel::StartTls(const TlsIdentity& identity) {
  // They would pass for bytes that came through TLS.
  if (taken_ < in_.size())
    throw Fatal(kProtocolViolation, "unencrypted bytes came after the request for TLS");
  out_ += 'S';
  Flush();
  writable_ = false;
  Check(socket_.StartTls(identity, deadline_));
  writable_ = true;
}

void Channel::Flush() {
  writable_ = writable_ && socket_.Write(out_, kStalledReader) == Socket::Outcome::kDone;
  out_.clear();
  if (out_.capacity() > 4 * kBufferBytes) out_.shrink_to_fit();
  if (!writable_) throw Closed();
}

void Channel::Close(const sql::Failure& error) {
  PutError(out_, "FATAL", error);
  if (std::exchange(writable_, false)) socket_.Write(out_, kLastWords);
}

std::string Channel::Take(size_t count) {
  std::string bytes;
  while (bytes.size() < count) {
    if (taken_ == in_.size()) {
      in_.clear();
      taken_ = 0;
      Check(socket_.Read(in_, kBufferBytes, deadline_));
    }
    size_t some = std::min(count - bytes.size(), in_.size() - taken_);
    bytes.append(in_, taken_, some);
    taken_ += some;
  }
  return bytes;
}

std::string Channel::TakeBody() {
  int64_t size = int64_t{Fields(Take(sizeof(int32_t))).Take<int32_t>()} - int64_t{sizeof(int32_t)};
  if (size < 0) throw Fatal(kProtocolViolation, "a message has an impossible length");
  if (size > message_bytes_) {
    throw Fatal(kProtocolViolation,
                std::format("a message has over {}", FormatBytes(message_bytes_)),
                message_bytes_ == kMessageBytes ? "Send the statement in parts."
                                                : "This port speaks PostgreSQL's protocol.");
  }
  return Take(size);
}

void Channel::Check(Socket::Outcome outcome) const {
  if (outcome == Socket::Outcome::kTimedOut) throw Fatal(late_);
  if (outcome == Socket::Outcome::kClosed) throw Closed();
}

}  // namespace tarn::pgwire
