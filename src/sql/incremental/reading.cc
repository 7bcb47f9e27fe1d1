#include "sql/incremental/reading.h"

namespace tarn::sql {

Reading::Reading(lake::Lake& lake, Options options, const std::stop_token& stop)
    : lake_(lake),
      options_(std::move(options)),
      stop_(stop),
      transaction_(lake, options_, client_) {
  StartEngine();
  Rest();
}

void Reading::StartEngine() {
  auto fresh =
      std::make_unique<Engine>(lake_, options_, /*sandboxed=*/false, Workload{.stop = stop_});
  interrupt_.emplace(stop_, [engine = fresh.get()] { engine->Interrupt(); });
  planner_.reset();
  mirror_ = {};
  in_transaction_ = false;
  engine_ = std::move(fresh);
}

Engine& Reading::engine() {
  if (std::exchange(resting_, false) && (engine_->Wake() || engine_->has_outdated_limits()))
    StartEngine();
  return *engine_;
}

void Reading::Rest() {
  engine_->Rest(/*disposable=*/true);
  resting_ = true;
}

void Reading::Look(const std::vector<std::string>& search_path, const std::function<void()>& read) {
  resting_ = false;
  // A transaction that is still open has failed.
  if (engine_->Wake() || engine_->needs_reopening() || in_transaction_) StartEngine();
  for (;;) {
    try {
      transaction_.Look(stop_);
      if (planner_) planner_->Clear();
      planner_.emplace(*engine_, Scope{transaction_, temporaries_, options_, search_path}, mirror_,
                       client_);
      return read();
    } catch (const Stale&) {
      continue;
    }
  }
}

void Reading::FreezeClock() {
  if (!std::exchange(in_transaction_, true)) engine_->Run("BEGIN");
}

void Reading::Release() {
  if (planner_ && !engine_->Wake()) {
    planner_->Clear();
    if (in_transaction_) engine_->Run("COMMIT");
    in_transaction_ = false;
  }
  engine_->ForgetScans();
  transaction_.EndStatement();
  Rest();
}

Planner& Reading::planner() {
  if (!planner_) throw Error(ErrorKind::kInternal, "Reading::planner was called before Look");
  return *planner_;
}

Error Reading::TranslateFailure() {
  sql::SqlError failure = CurrentFailure();
  if (!std::string_view(failure.what()).contains(kLostErrorText) || stop_.stop_requested())
    return failure;
  if (in_transaction_) return planner().FindLostError();
  try {
    engine_->Run("EXPLAIN ANALYZE " + engine_->last_query());
  } catch (...) {
    return CurrentFailure();
  }
  return failure;
}

}  // namespace tarn::sql
