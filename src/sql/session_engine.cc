#include "sql/session_engine.h"

#include <format>

namespace tarn::sql {

SessionEngine::SessionEngine(lake::Lake& lake, const Options& options, const Client& client,
                             const Settings& settings, std::function<void()> before_drop,
                             std::function<void()> on_memory_wait)
    : lake_(lake),
      options_(options),
      client_(client),
      settings_(settings),
      before_drop_(std::move(before_drop)),
      on_memory_wait_(std::move(on_memory_wait)) {}

void SessionEngine::Start(const std::stop_token& stop, bool trivial) {
  if (std::optional<SqlError> ended = engine_ ? engine_->Wake() : std::nullopt) {
    Drop();
    if (has_unreported_loss_) throw SqlError(*ended);
  }
  if (has_unreported_loss_)
    throw SqlError(ErrorKind::kTransient, "53200", "the session's worker process has ended");
  if (engine_ && !HasTemporaryState() && engine_->has_outdated_limits()) Drop();
  if (!engine_) Open(stop, trivial);
  engine_->SetStop(stop);
  engine_->SetTrivial(trivial);
  if (engine_->has_outdated_limits()) UpdateLimits(stop);
  if (before_transaction_) return;
  engine_->Run("BEGIN");
  before_transaction_ = local_;
}

void SessionEngine::Interrupt() {
  std::scoped_lock lock(mutex_);
  if (engine_) engine_->Interrupt();
}

void SessionEngine::CleanUp(const std::function<void()>& work) {
  try {
    if (engine_) work();
  } catch (const Error& error) {
    if (!engine_->Wake() && !std::string_view(error.what()).contains("FATAL Error")) throw;
    Drop();
  }
}

void SessionEngine::Commit() {
  if (before_transaction_) CleanUp([&] { engine_->Run("COMMIT"); });
  before_transaction_.reset();
}

void SessionEngine::Rollback() {
  if (!before_transaction_) {
    if (engine_ && engine_->Wake()) Drop();
    return;
  }
  local_ = std::move(*before_transaction_);
  before_transaction_.reset();
  try {
    CleanUp([&] { engine_->Run("ROLLBACK"); });
  } catch (const Error&) {
    return;  // It follows a failed COMMIT, which has ended DuckDB's transaction.
  }
}

void SessionEngine::CloseResult(bool rolls_back) {
  if (!engine_) return;
  engine_->CloseResult(/*may_end=*/!rolls_back && !HasTemporaryState());
  engine_->SetStop({});
}

void SessionEngine::Rest() {
  if (engine_) engine_->Rest(/*disposable=*/!HasTemporaryState());
}

SqlError SessionEngine::ReportLoss(const SqlError& failure) {
  if (!std::exchange(has_unreported_loss_, false)) return failure;
  return {failure.kind(), failure.sql_state(),
          std::format("{}. The session has lost its temporary tables, temporary views and "
                      "variables, and has kept its settings",
                      failure.what()),
          failure.hint()};
}

bool SessionEngine::HasTemporaryState() const {
  return !local_.temporaries.empty() || !variables_.empty() ||
         (before_transaction_ && !before_transaction_->temporaries.empty());
}

void SessionEngine::UpdateLimits(const std::stop_token& stop) {
  try {
    engine_->UpdateLimits();
    settings_.RestoreLimits(*engine_);
  } catch (const Error&) {
    // The temporary state does not fit the new limit, so every later statement would fail too.
    if (!stop.stop_requested()) Drop();
    throw;
  }
}

void SessionEngine::Open(const std::stop_token& stop, bool trivial) {
  auto fresh = std::make_unique<Engine>(
      lake_, options_, client_.sandboxed,
      Workload{client_.principal.id, Priority::kClient, stop, trivial, on_memory_wait_});
  Local local;
  settings_.Restore(*fresh, local.mirror);
  local_ = std::move(local);
  std::scoped_lock lock(mutex_);
  engine_ = std::move(fresh);
}

void SessionEngine::Drop() {
  has_unreported_loss_ |= HasTemporaryState();
  before_drop_();
  local_ = {};
  before_transaction_.reset();
  variables_.clear();
  std::unique_ptr<Engine> ended;  // Destroyed once the lock is released.
  std::scoped_lock lock(mutex_);
  engine_.swap(ended);
}

}  // namespace tarn::sql
