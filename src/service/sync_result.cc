#include "service/sync_result.h"

#include <algorithm>

namespace tarn::service {

TARN_DEFINE_JSON(SyncResult, tables, error, project_digest)

SyncResult Conclude(catalog::Control& control, const pipelines::SyncRecord& record,
                    SyncResult result, int64_t last_request) {
  result.tables = record.tables | std::views::values | std::ranges::to<std::vector>();
  std::ranges::sort(result.tables, {}, &pipelines::TableReport::table);
  auto failed =
      std::ranges::find(result.tables, pipelines::Status::kFailed, &pipelines::TableReport::status);
  try {
    if (!result.error.empty()) {
      control.RecordFailure(result.error);
    } else if (failed != result.tables.end()) {
      control.RecordFailure(failed->source + ": " + failed->error);
    } else {
      control.RecordSuccess();
    }
    if (last_request != 0) {
      control.AnswerRequests(last_request,
                             Json(result).dump(-1, ' ', false, Json::error_handler_t::replace));
    }
  } catch (const Error& error) {
    // What stopped the sync often stops this too, and is the better thing to report.
    if (result.error.empty()) result.error = error.Describe();
  }
  return result;
}

}  // namespace tarn::service
