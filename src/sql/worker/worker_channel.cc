#include "sql/worker/worker_channel.h"

#include <arrow/io/memory.h>
#include <arrow/ipc/api.h>
#include <poll.h>
#include <sys/socket.h>

#include <cstring>

#include "core/error.h"
#include "core/limits.h"

namespace tarn::sql {
namespace {

constexpr int64_t kChannelBufferBytes = 32 * kKilobyte;
// How far a worker runs ahead of its reader, if the system allows that much.
constexpr int kSocketBytes = 1 << 20;
constexpr int kDeepestType = 1000;

}  // namespace

class StringOutput final : public arrow::io::OutputStream {
 public:
  using OutputStream::Write;
  arrow::Status Write(const void* data, int64_t bytes) override {
    text.append(static_cast<const char*>(data), bytes);
    position_ += bytes;
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

  std::string text;

 private:
  int64_t position_ = 0;
};

WorkerChannel::WorkerChannel(FileDescriptor socket)
    : socket_(std::move(socket)), buffer_(kChannelBufferBytes, '\0') {
  setsockopt(socket_.get(), SOL_SOCKET, SO_SNDBUF, &kSocketBytes, sizeof(kSocketBytes));
}

void WorkerChannel::OnSilence(Duration interval, std::function<void()> notify) {
  on_silence_ = std::move(notify);
  int64_t micros = interval.count() * kMicrosPerMilli;
  timeval timeout{.tv_sec = micros / kMicrosPerSecond, .tv_usec = micros % kMicrosPerSecond};
  for (int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket_.get(), SOL_SOCKET, option, &timeout, sizeof(timeout));
}

void WorkerChannel::CheckFailure() {
  if (errno == EAGAIN && on_silence_) return on_silence_();
  if (errno != EINTR) throw ChannelClosed();
}

void WorkerChannel::Send(FrameKind kind, int64_t number, std::string_view body, bool more) {
  Frame frame{kind, number, std::ssize(body)};
  // If memory runs out, it must not be between the frame and its body: an error is sent next.
  unsent_.reserve(unsent_.size() + sizeof(frame) + std::min(frame.bytes, kChannelBufferBytes));
  unsent_.append(reinterpret_cast<const char*>(&frame), sizeof(frame));
  if (frame.bytes <= kChannelBufferBytes) unsent_ += std::exchange(body, {});
  if (more && body.empty()) return;
  Write(unsent_);
  unsent_.clear();
  Write(body);
}

void WorkerChannel::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    ssize_t sent = send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0) CheckFailure();
    if (sent > 0) bytes.remove_prefix(sent);
  }
}

Frame WorkerChannel::Receive() {
  Frame frame;
  Read(&frame, sizeof(frame));
  return frame;
}

std::string WorkerChannel::ReadText(const Frame& frame) {
  std::string text(frame.bytes, '\0');
  Read(text.data(), frame.bytes);
  return text;
}

std::shared_ptr<arrow::Buffer> WorkerChannel::ReadBody(const Frame& frame) {
  std::shared_ptr<arrow::Buffer> body = Unwrap(arrow::AllocateBuffer(frame.bytes));
  Read(body->mutable_data(), frame.bytes);
  return body;
}

void WorkerChannel::Read(void* into, int64_t bytes) {
  auto* next = static_cast<char*>(into);
  while (bytes > 0) {
    int64_t count = std::min(bytes, std::ssize(unread_));
    if (count > 0) {
      if (next) std::memcpy(next, unread_.data(), count);
      unread_.remove_prefix(count);
    } else {
      bool direct = next && bytes >= kChannelBufferBytes;
      count = recv(socket_.get(), direct ? next : buffer_.data(),
                   direct ? bytes : kChannelBufferBytes, 0);
      if (count < 0) {
        CheckFailure();
        continue;
      }
      if (count == 0) throw ChannelClosed();
      if (!direct) unread_ = std::string_view(buffer_).substr(0, std::exchange(count, 0));
    }
    if (next) next += count;
    bytes -= count;
  }
}

bool WorkerChannel::AwaitInput(int millis) {
  pollfd input{.fd = socket_.get(), .events = POLLIN};
  return !unread_.empty() || poll(&input, 1, millis) > 0;
}

struct BatchEncoder::Stream {
  StringOutput output;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer;
};

BatchEncoder::BatchEncoder(const SchemaPtr& schema) : stream_(std::make_unique<Stream>()) {
  auto options = arrow::ipc::IpcWriteOptions::Defaults();
  options.use_threads = false;
  options.max_recursion_depth = kDeepestType;
  stream_->writer = Unwrap(arrow::ipc::MakeStreamWriter(&stream_->output, schema, options));
}

BatchEncoder::~BatchEncoder() = default;

std::string_view BatchEncoder::Encode(const arrow::RecordBatch& batch) {
  stream_->output.text.clear();
  Check(stream_->writer->WriteRecordBatch(batch), "send the rows");
  return stream_->output.text;
}

struct BatchDecoder::Stream {
  static arrow::ipc::IpcReadOptions Options() {
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.use_threads = false;
    options.max_recursion_depth = kDeepestType;
    return options;
  }

  std::shared_ptr<arrow::ipc::CollectListener> batches =
      std::make_shared<arrow::ipc::CollectListener>();
  arrow::ipc::StreamDecoder decoder{batches, Options()};
};

BatchDecoder::BatchDecoder() : stream_(std::make_unique<Stream>()) {}
BatchDecoder::~BatchDecoder() = default;

BatchPtr BatchDecoder::Decode(std::shared_ptr<arrow::Buffer> part) {
  Check(stream_->decoder.Consume(std::move(part)), "receive the rows");
  Invariant(stream_->batches->num_record_batches() == 1, "a part of a stream has one batch");
  return stream_->batches->PopRecordBatch();
}

std::shared_ptr<arrow::Buffer> EncodeSchema(const arrow::Schema& schema) {
  return Unwrap(arrow::ipc::SerializeSchema(schema), "send the columns");
}

SchemaPtr DecodeSchema(std::shared_ptr<arrow::Buffer> encoded) {
  arrow::io::BufferReader input(std::move(encoded));
  arrow::ipc::DictionaryMemo dictionaries;
  return Unwrap(arrow::ipc::ReadSchema(&input, &dictionaries), "receive the columns");
}

}  // namespace tarn::sql
