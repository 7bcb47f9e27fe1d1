#include "sql/engine/statement_timeout.h"

#include <condition_variable>
#include <format>
#include <mutex>

#include "core/threads.h"

namespace tarn::sql {
namespace {

constexpr Duration kLongestTimeout = std::chrono::days(365);
constexpr Duration kRepeatInterval{10};

}  // namespace

StatementTimeout::StatementTimeout(Duration timeout, const char* setting,
                                   std::function<void()> interrupt)
    : timeout_(timeout), setting_(setting) {
  watcher_ = std::jthread([this, interrupt = std::move(interrupt)](const std::stop_token& ended) {
    std::stop_source wake;
    std::stop_callback on_end(ended, [&] { wake.request_stop(); });
    std::stop_callback on_cancel(token(), [&] { wake.request_stop(); });
    if (Sleep(timeout_.count() > 0 ? std::min(timeout_, kLongestTimeout) : kLongestTimeout,
              wake.get_token())) {
      timed_out_ = true;
      Cancel();
    }
    // Keep interrupting, because DuckDB forgets an interrupt that comes between two of its steps.
    for (; !ended.stop_requested(); Sleep(kRepeatInterval, ended)) interrupt();
  });
}

SqlError StatementTimeout::Reason() const {
  if (!timed_out_) return {ErrorKind::kInvalidInput, "57014", "the statement was cancelled"};
  std::string message =
      std::format("the statement timed out after {}, the limit of `{}`", timeout_, setting_);
  if (memory_wait_.count() == 0) return {ErrorKind::kInvalidInput, "57014", message};
  return {ErrorKind::kInvalidInput, "57014",
          std::format("{}. It waited for memory for about {} of that time", message,
                      std::min(memory_wait_, timeout_)),
          "Other statements held `sql.total_memory`. Run it again, or raise that limit."};
}

}  // namespace tarn::sql
