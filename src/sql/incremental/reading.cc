#include "sql/incremental/reading.h"

namespace tarn::sql {

Reading::Reading(lake::Lake& lake, Options options, const std::stop_token& stop)
    : lake_(lake),
      options_(std::move(options)),
      stop_(stop),
      transaction_(lake, options_, client_) {
  StartEngine();
}

void Reading::StartEngine() {
  auto fresh = std::make_unique<Engine>(lake_, options_, /*sandboxed=*/false);
  fresh->SetStop(stop_);
  interrupt_.emplace(stop_, [engine = fresh.get()] { engine->Interrupt(); });
  planner_.reset();
  mirror_ = {};
  engine_ = std::move(fresh);
}

void Reading::Look(const std::vector<std::string>& search_path, const std::function<void()>& read) {
  if (engine_->needs_reopening()) StartEngine();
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

void Reading::Release() {
  if (planner_) planner_->Clear();
  engine_->ForgetScans();
  transaction_.EndStatement();
}

Planner& Reading::planner() {
  if (!planner_) throw Error(ErrorKind::kInternal, "Reading::planner was called before Look");
  return *planner_;
}

// If one of DuckDB's threads fails while a result waits to be read, DuckDB reports only an
// interrupt. Running the query again reveals the cause.
Error Reading::TranslateFailure() {
  sql::SqlError failure = CurrentFailure();
  if (!std::string_view(failure.what()).contains("INTERRUPT Error") || stop_.stop_requested())
    return failure;
  try {
    engine_->Run("EXPLAIN ANALYZE " + engine_->last_query());
  } catch (...) {
    return CurrentFailure();
  }
  return failure;
}

}  // namespace tarn::sql
