#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/time.h"
#include "pipelines/cdc/cdc_pipeline.h"

namespace indicators {
class ProgressBar;
}

namespace tarn::cli {

// Shows the progress of a sync or a load in one line on standard error, which must be a terminal.
// The destructor erases the line.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar();

  void Show(const std::string& connection, const pipelines::Progress& progress);

 private:
  std::unique_ptr<indicators::ProgressBar> bar_;
  std::map<std::string, SteadyClock::time_point> started_;  // By connection.
  SteadyClock::time_point shown_;
};

}  // namespace tarn::cli
