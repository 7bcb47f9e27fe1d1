#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "lake/table/lake.h"

namespace tarn::lake {

// Lends each thread a Lake of its own, and keeps those that are returned. They share one set of
// cloud connections. Safe to share between threads.
class LakePool {
 public:
  LakePool(LakeOptions options, state::Access access, Files files)
      : options_(std::move(options)), access_(access), files_(std::move(files)) {}

  const Files& files() const { return files_; }

  // The Lake returns to the pool when the pointer is dropped, so the pool must outlive the pointer.
  std::shared_ptr<Lake> Borrow() {
    std::unique_ptr<Lake> lake;
    if (std::scoped_lock lock(mutex_); !idle_.empty()) {
      lake = std::move(idle_.back());
      idle_.pop_back();
    }
    if (!lake) lake = std::make_unique<Lake>(options_, access_, files_);
    return {lake.release(), [this](Lake* returned) {
              std::scoped_lock lock(mutex_);
              idle_.emplace_back(returned);
            }};
  }

 private:
  LakeOptions options_;
  state::Access access_;
  Files files_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Lake>> idle_;  // Guarded by `mutex_`.
};

}  // namespace tarn::lake
