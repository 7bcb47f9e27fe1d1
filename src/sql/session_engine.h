#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>

#include "sql/engine/engine.h"
#include "sql/pg_compat/catalog_mirror.h"
#include "sql/planner/scope.h"
#include "sql/settings.h"

namespace tarn::sql {

// A session's engine, with DuckDB's transaction and all that the session keeps in DuckDB. It starts
// an engine when a statement needs one, and another when the first one's worker has ended. The
// lake's transaction does not depend on it. For one thread, except for Interrupt.
class SessionEngine {
 public:
  // `before_drop` must destroy whatever refers to the engine, which is about to be destroyed.
  // `on_memory_wait` is that of Workload.
  SessionEngine(lake::Lake& lake, const Options& options, const Client& client,
                const Settings& settings, std::function<void()> before_drop,
                std::function<void()> on_memory_wait);

  // Begins a statement: afterwards there is an engine, and it is in a transaction. Throws if the
  // session has lost temporary state, and its client is yet to be told. `trivial` is from
  // IsTrivial.
  void Start(const std::stop_token& stop, bool trivial);
  // These are valid from Start until the next call that cleans up.
  Engine& operator*() { return *engine_; }
  Engine* operator->() { return engine_.get(); }

  Temporaries& temporaries() { return local_.temporaries; }
  CatalogMirror& mirror() { return local_.mirror; }
  VariableOrigins& variables() { return variables_; }

  void Interrupt();

  // These clean up. They need no engine, and drop one whose worker has ended instead of failing.
  void CleanUp(const std::function<void()>& work);
  void Commit();
  void Rollback();

  // Stops a result that was not read to its end, and forgets the statement's stop token.
  void CloseResult(bool rolls_back);
  // Lets others use the session's memory until the next statement.
  void Rest();

  // Returns `failure`, with a sentence about any loss that the client has not been told of yet.
  SqlError ReportLoss(const SqlError& failure);

 private:
  // What belongs to DuckDB's transaction, and is restored on a rollback.
  struct Local {
    Temporaries temporaries;
    CatalogMirror mirror;
  };

  // Whether the engine holds anything that a new one could not be given.
  bool HasTemporaryState() const;
  void Open(const std::stop_token& stop, bool trivial);
  void UpdateLimits(const std::stop_token& stop);
  void Drop();

  lake::Lake& lake_;
  const Options& options_;
  const Client& client_;
  const Settings& settings_;
  std::function<void()> before_drop_;
  std::function<void()> on_memory_wait_;

  std::mutex mutex_;  // Held to replace the engine, and to interrupt it.
  std::unique_ptr<Engine> engine_;
  Local local_;
  std::optional<Local> before_transaction_;  // Set while DuckDB is in a transaction.
  VariableOrigins variables_;
  bool has_unreported_loss_ = false;  // Temporary state has gone with a worker.
};

}  // namespace tarn::sql
