#include "sql/worker/worker_duckdb.h"

#include "sql/worker/worker_channel.h"

namespace tarn::sql {
namespace {

// A reply of over this size is charged to the statement, for itself and for the copies that are
// made when its values are sent on.
constexpr int64_t kUnchargedBytes = 4 * kMegabyte;
constexpr int64_t kReplyCopies = 4;
constexpr int kCloseMillis = 1000;

class WorkerDuckDb final : public DuckDbHandle {
 public:
  WorkerDuckDb(WorkerPool& pool, const WorkerOptions& options)
      : lease_(pool, options.workload, options.hard_limit),
        stop_(options.workload.stop),
        channel_(InCall([&] { return lease_.Start(options.spill_folder); })) {
    if (options.workload.on_memory_wait)
      channel_.OnSilence(kMemoryWaitStep, [this] { lease_.NoteSilence(); });
    if (!options.working_folder.empty())
      Call(FrameKind::kChangeFolder, 0, options.working_folder.native());
  }

  void Run(const std::string& sql) override { Call(FrameKind::kRun, 0, sql); }

  std::shared_ptr<arrow::RecordBatchReader> Fetch(const std::string& sql) override {
    SchemaPtr schema = Open(FrameKind::kFetch, Pace::kWhole, sql);
    BatchDecoder decoder;
    arrow::RecordBatchVector batches;
    for (int64_t bytes = 0; BatchPtr batch = Next(decoder, bytes);) batches.push_back(batch);
    return Unwrap(arrow::RecordBatchReader::Make(std::move(batches), std::move(schema)));
  }

  std::shared_ptr<arrow::RecordBatchReader> Query(const std::string& sql) override {
    // A worker that computes ahead may fail at a row that nobody wants, or search on for ever. Only
    // its end, or that of DuckDB's transaction, would then let the owner go on.
    SchemaPtr schema = Open(FrameKind::kQuery, disposable_ ? Pace::kAhead : Pace::kOnRequest, sql);
    return std::make_shared<Stream>(*this, std::move(schema));
  }

  void Append(const std::string& table, const BatchPtr& rows) override {
    BatchEncoder encoder(rows->schema());
    Call(FrameKind::kAppend, std::ssize(table), table + std::string(encoder.Encode(*rows)));
  }

  void SetRowMasks(int64_t id, const std::string& encoded) override {
    Call(FrameKind::kSetRowMasks, id, encoded);
  }

  void NameQuery(const std::string& name, const std::string& query) override {
    Call(FrameKind::kNameQuery, std::ssize(name), name + query);
  }

  void NamePlaceholder(const std::string& name, const std::string& query) override {
    Call(FrameKind::kNamePlaceholder, std::ssize(name), name + query);
  }

  void GiveRows(int64_t id, const BatchPtr& rows) override {
    Call(FrameKind::kGiveRows, id, BatchEncoder(rows->schema()).Encode(*rows));
  }

  void ForgetScans() override {
    // A worker that has ended has forgotten them already.
    if (!lease_.Wake()) Call(FrameKind::kForgetScans, 0, {});
  }

  void LoadHttpfs() override { Call(FrameKind::kLoadHttpfs, 0, {}); }
  void Interrupt() override { lease_.Interrupt(); }

  void EnforceLimit(int64_t memory_limit, int64_t hard_limit) override {
    Call(FrameKind::kLimit, hard_limit, std::to_string(memory_limit));
    lease_.SetHardLimit(hard_limit);
  }
  void SetTrivial(bool trivial) override { lease_.SetTrivial(trivial); }
  void SetStop(const std::stop_token& stop) override { stop_ = stop; }

  void Charge(int64_t bytes) override {
    if (bytes > kUnchargedBytes * kReplyCopies) InCall([&] { lease_.Charge(bytes, stop_); });
  }

  // A worker that computes ahead of the reader may be in a long search for the next rows.
  void CloseResult(bool may_end) override {
    if (!std::exchange(answering_, false)) return;
    std::stop_token stop = std::exchange(stop_, {});
    try {
      InCall([&] {
        channel_.Send(FrameKind::kCloseResult);
        for (;;) {
          if (may_end && !unskipped_ && !channel_.AwaitInput(kCloseMillis)) return lease_.Kill();
          Frame reply = unskipped_ ? *unskipped_ : channel_.Receive();
          unskipped_.reset();
          channel_.SkipBody(reply);
          // An error in rows that nobody asked for has aborted DuckDB's transaction.
          if (may_end && reply.kind == FrameKind::kError) return lease_.Kill();
          if (reply.kind == FrameKind::kDone || reply.kind == FrameKind::kError) return;
        }
      });
    } catch (const Error&) {
      lease_.Kill();  // The next call reports why the worker has ended.
    }
    stop_ = std::move(stop);
  }

  void Rest(bool disposable) override {
    disposable_ = disposable;
    CloseResult(disposable);
    lease_.Rest(disposable);
  }

  std::optional<SqlError> Wake() override { return lease_.Wake(); }

 private:
  class Stream final : public arrow::RecordBatchReader {
   public:
    Stream(WorkerDuckDb& owner, SchemaPtr schema)
        : owner_(owner), request_(owner.requests_), schema_(std::move(schema)) {}

    SchemaPtr schema() const override { return schema_; }
    arrow::Status ReadNext(BatchPtr* batch) override {
      *batch = nullptr;
      if (ended_) return arrow::Status::OK();
      Invariant(owner_.answering_ && owner_.requests_ == request_, "the result is still open");
      int64_t bytes = 0;
      *batch = owner_.Next(decoder_, bytes);
      ended_ = !*batch;
      return arrow::Status::OK();
    }

   private:
    WorkerDuckDb& owner_;
    uint32_t request_;
    SchemaPtr schema_;
    BatchDecoder decoder_;
    bool ended_ = false;
  };

  // Runs `work`, which talks to the worker, and throws why if the worker has ended.
  template <typename Work>
  std::invoke_result_t<Work> InCall(const Work& work, uint32_t new_requests = 0) {
    auto end = [](WorkerPool::Lease* lease) { lease->EndCall(); };
    std::unique_ptr<WorkerPool::Lease, decltype(end)> call(&lease_);
    lease_.BeginCall(requests_ + new_requests, stop_);
    requests_ += new_requests;
    try {
      return work();
    } catch (const ChannelClosed&) {
      answering_ = false;
      throw lease_.Failure();
    }
  }

  // Sends a request, and returns the body of the first reply unless that is kDone.
  std::shared_ptr<arrow::Buffer> Call(FrameKind kind, int64_t number, std::string_view body) {
    CloseResult(/*may_end=*/false);
    return InCall(
        [&] {
          channel_.Send(kind, number, body);
          answering_ = true;
          int64_t bytes = 0;
          return Receive(bytes);
        },
        /*new_requests=*/1);
  }

  SchemaPtr Open(FrameKind kind, Pace pace, const std::string& sql) {
    pace_ = pace;
    return DecodeSchema(Call(kind, static_cast<int64_t>(pace), sql));
  }

  BatchPtr Next(BatchDecoder& decoder, int64_t& kept_bytes) {
    std::shared_ptr<arrow::Buffer> part = InCall([&] {
      if (pace_ == Pace::kOnRequest) channel_.Send(FrameKind::kNextRows);
      return Receive(kept_bytes);
    });
    return part ? decoder.Decode(std::move(part)) : nullptr;
  }

  // Returns null for kDone. `kept_bytes` sums the replies that the caller holds at once.
  std::shared_ptr<arrow::Buffer> Receive(int64_t& kept_bytes) {
    Frame reply = channel_.Receive();
    answering_ = reply.kind != FrameKind::kDone && reply.kind != FrameKind::kError;
    if (reply.kind == FrameKind::kDone) return nullptr;
    kept_bytes += reply.bytes;
    try {
      if (kept_bytes > kUnchargedBytes) lease_.Charge(kept_bytes * kReplyCopies, stop_);
    } catch (const Error&) {
      unskipped_ = reply;
      answering_ = true;
      throw;
    }
    if (reply.kind == FrameKind::kError)
      throw Error(static_cast<ErrorKind>(reply.number), channel_.ReadText(reply));
    return channel_.ReadBody(reply);
  }

  WorkerPool::Lease lease_;
  std::stop_token stop_;
  bool disposable_ = true;  // As of the last Rest.
  uint32_t requests_ = 0;
  Pace pace_ = Pace::kWhole;  // Of the last result.
  bool answering_ = false;    // The last request's kDone or kError is yet to be read.
  // A reply whose body was refused. The worker may be stopped, so CloseResult skips it later.
  std::optional<Frame> unskipped_;
  WorkerChannel channel_;
};

}  // namespace

std::unique_ptr<DuckDbHandle> OpenWorkerDuckDb(WorkerPool& pool, const WorkerOptions& options) {
  return std::make_unique<WorkerDuckDb>(pool, options);
}

}  // namespace tarn::sql
