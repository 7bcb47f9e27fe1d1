// The messages between a worker process and its owner, over a Unix socket. Both ends are the same
// build of Tarn, so the format has no version.
#pragma once

#include <csignal>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "clients/file_descriptor.h"
#include "core/arrow.h"
#include "core/time.h"

namespace tarn::sql {

enum class FrameKind : int64_t {
  // Requests. Each is answered by kDone or kError, which for a query follow its rows.
  kRun,
  kFetch,
  kQuery,            // The number is a Pace.
  kAppend,           // The table's name, whose length is the number, and then an Arrow stream.
  kSetRowMasks,      // The number is their id.
  kNameQuery,        // The name, whose length is the number, and then the query.
  kNamePlaceholder,  // The same.
  kGiveRows,         // The number is their id, and the body an Arrow stream.
  kForgetScans,
  kLoadHttpfs,
  kChangeFolder,
  kLimit,  // The number is the hard limit in bytes, and the body DuckDB's own limit.
  // These two do not count as requests.
  kNextRows,     // With Pace::kOnRequest, asks for the next kRows, or the end.
  kCloseResult,  // Asks for no more rows. It is not answered.

  kSchema,
  kRows,  // The next part of an Arrow stream, with one batch.
  kDone,
  kError,  // The number is its ErrorKind.
};

// When a worker computes and sends the next part of a result.
enum class Pace : uint8_t {
  kWhole,      // The result is complete already, and is sent in one go.
  kAhead,      // As soon as the socket has room for it.
  kOnRequest,  // At each kNextRows.
};

struct Frame {
  FrameKind kind = FrameKind::kDone;
  int64_t number = 0;
  int64_t bytes = 0;  // Of the body that follows.
};

// Interrupts the request whose number, counted from 1, is the signal's value.
inline int InterruptSignal() { return SIGRTMIN; }
// Asks an idle worker to give back memory.
inline constexpr int kShrinkSignal = SIGUSR1;
// A worker's exit status when it could not survive a failed allocation.
inline constexpr int kOutOfMemoryStatus = 100;

// Thrown when the other end has gone.
struct ChannelClosed {};

// For one thread at a time.
class WorkerChannel {
 public:
  explicit WorkerChannel(FileDescriptor socket);

  // From now on, calls `notify` after each `interval` for which a read or a write is blocked.
  void OnSilence(Duration interval, std::function<void()> notify);

  // With `more`, a small frame is held back and sent with the next one.
  void Send(FrameKind kind, int64_t number = 0, std::string_view body = {}, bool more = false);

  // After Receive, one of the next three must be called.
  Frame Receive();
  std::string ReadText(const Frame& frame);
  std::shared_ptr<arrow::Buffer> ReadBody(const Frame& frame);
  void SkipBody(const Frame& frame) { Read(nullptr, frame.bytes); }

  // Whether Receive has something to read, or the other end has gone, within that time.
  bool AwaitInput(int millis);

 private:
  void Write(std::string_view bytes);
  void Read(void* into, int64_t bytes);

  // Throws ChannelClosed unless the system call that has just failed is to be repeated.
  void CheckFailure();

  FileDescriptor socket_;
  std::function<void()> on_silence_;
  std::string unsent_;
  std::string buffer_;
  std::string_view unread_;  // Part of `buffer_`.
};

// Turns batches into the parts of an Arrow stream.
class BatchEncoder {
 public:
  explicit BatchEncoder(const SchemaPtr& schema);
  ~BatchEncoder();

  // The first part also holds the schema. The bytes are valid until the next call.
  std::string_view Encode(const arrow::RecordBatch& batch);

 private:
  struct Stream;
  std::unique_ptr<Stream> stream_;
};

class BatchDecoder {
 public:
  BatchDecoder();
  ~BatchDecoder();

  BatchPtr Decode(std::shared_ptr<arrow::Buffer> part);

 private:
  struct Stream;
  std::unique_ptr<Stream> stream_;
};

std::shared_ptr<arrow::Buffer> EncodeSchema(const arrow::Schema& schema);
SchemaPtr DecodeSchema(std::shared_ptr<arrow::Buffer> encoded);

}  // namespace tarn::sql
