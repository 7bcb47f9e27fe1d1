// How a sync ended, for `tarn status` and for the processes that asked for it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/control.h"
#include "pipelines/pipeline.h"

namespace tarn::service {

struct SyncResult {
  std::vector<pipelines::TableReport> tables;
  std::string error;
  std::string project_digest;
};
TARN_DECLARE_JSON(SyncResult);

// Takes the tables from `record`, stores the outcome, and answers the requests up to
// `last_request`, unless that is 0.
SyncResult Conclude(catalog::Control& control, const pipelines::SyncRecord& record,
                    SyncResult result, int64_t last_request);

}  // namespace tarn::service
