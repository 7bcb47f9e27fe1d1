#include "pipelines/cdc/background_read.h"

#include "core/threads.h"

namespace tarn::pipelines {
namespace {

// The socket's buffer covers a commit that is shorter than this.
constexpr Duration kBackgroundReadDelay{20};
constexpr Duration kBackgroundIdleWait{5};

}  // namespace

BackgroundRead::BackgroundRead(database::ChangeStream& stream, database::Position target,
                               SyncedTables& tables)
    : tables_(tables) {
  tables.HoldChanges();
  thread_ = std::jthread([this, &stream, target = std::move(target)](const std::stop_token& stop) {
    try {
      Sleep(kBackgroundReadDelay, stop);
      while (!stop.stop_requested() && tables_.may_hold_more() && !stream.awaits_acknowledgement())
        stream.Read(target, kBackgroundIdleWait);
    } catch (...) {
      failure_ = std::current_exception();
    }
  });
}

bool BackgroundRead::Stop() {
  thread_ = {};
  return !failure_;
}

void BackgroundRead::Finish() {
  if (!Stop()) std::rethrow_exception(failure_);
  tables_.ReleaseChanges();
}

}  // namespace tarn::pipelines
