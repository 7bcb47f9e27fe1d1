#pragma once

#include <atomic>
#include <functional>
#include <stop_token>
#include <thread>

#include "core/time.h"
#include "sql/engine/sql_error.h"

namespace tarn::sql {

// Interrupts one statement when it is cancelled or times out, for as long as this object exists.
class StatementTimeout {
 public:
  // A `timeout` of 0 means no limit, and `setting` is the name of the setting that it comes from.
  // `interrupt` is called from another thread.
  StatementTimeout(Duration timeout, const char* setting, std::function<void()> interrupt);

  // Cancels the statement. Safe to call from any thread.
  void Cancel() { cancelled_.request_stop(); }

  // Adds to the time that Reason reports as spent waiting for memory.
  void NoteMemoryWait(Duration time) { memory_wait_ += time; }

  std::stop_token token() const { return cancelled_.get_token(); }
  // The error to report for a statement that failed after it was cancelled or timed out.
  SqlError Reason() const;

 private:
  Duration timeout_;
  const char* setting_;
  Duration memory_wait_{0};
  std::atomic<bool> timed_out_ = false;
  std::stop_source cancelled_;
  std::jthread watcher_;
};

}  // namespace tarn::sql
