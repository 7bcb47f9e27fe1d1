#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "sql/planner/planner.h"

namespace tarn::sql {

// A pipeline's private DuckDB for reading the lake. Between Look and Release it sees the lake at
// one moment, and pins the tables that it reads.
class Reading {
 public:
  Reading(lake::Lake& lake, Options options, const std::stop_token& stop);

  // Calls `read`, and calls it again if a table got a new commit while it was being read.
  void Look(const std::vector<std::string>& search_path, const std::function<void()>& read);
  // Gives now() one value until Release, so that a query runs at the time that its files were
  // chosen for. Call it after Look.
  void FreezeClock();
  void Release();

  // The references are valid until the next Look or Release.
  Engine& engine();
  Planner& planner();
  // Returns the exception being handled, with its real cause. Call it only inside a catch block.
  Error TranslateFailure();

 private:
  void StartEngine();
  void Rest();

  lake::Lake& lake_;
  Options options_;
  std::stop_token stop_;
  std::unique_ptr<Engine> engine_;
  bool resting_ = false;         // Its worker may have been ended meanwhile.
  bool in_transaction_ = false;  // FreezeClock has begun a transaction in DuckDB.
  std::optional<std::stop_callback<std::function<void()>>> interrupt_;
  Client client_;
  Temporaries temporaries_;
  CatalogMirror mirror_;
  Transaction transaction_;
  std::optional<Planner> planner_;
};

}  // namespace tarn::sql
