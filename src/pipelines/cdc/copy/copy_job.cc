#include "pipelines/cdc/copy/copy_job.h"

namespace tarn::pipelines {

void CopyJob::Poll() {
  if (phase_ == CopyPhase::kReading && copy_.done()) {
    result_ = copy_.TakeResult();
    snapshot_ = result_.snapshot;
    phase_ = CopyPhase::kAwaitingLog;
  }
  if (phase_ == CopyPhase::kMerging && merge_.wait_for(Duration(0)) != std::future_status::timeout)
    phase_ = CopyPhase::kMerged;
}

void CopyJob::StartMerge(MergeRequest request) {
  request.copy = std::move(result_);
  merged_log_files_ = request.log.size();
  bool trivial = request.reuse_files && request.log.empty() && request.copy.repeats.empty();
  merge_ = std::async(trivial ? std::launch::deferred : std::launch::async, MergeCopy,
                      std::move(request), stop_.get_token());
  phase_ = CopyPhase::kMerging;
  Poll();
}

MergedCopy CopyJob::FinishMerge(const Storage& storage, std::span<const std::string> log) {
  MergedCopy merged = merge_.get();
  ReplayUnseen(storage, log.subspan(merged_log_files_), *snapshot_, merged.writer);
  return merged;
}

}  // namespace tarn::pipelines
