#include "service/pipelines.h"

#include "pipelines/connection.h"
#include "pipelines/intake/intake.h"

namespace tarn::service {

std::unique_ptr<pipelines::Pipeline> OpenPipeline(lake::Lake& lake, const catalog::Lease& lease,
                                                  const pipelines::ConnectionOptions& options,
                                                  pipelines::SyncRecord& record,
                                                  const std::stop_token& stop) {
  if (options.intake)
    return std::make_unique<pipelines::Intake>(lake, lease, options, record, stop);
  return std::make_unique<pipelines::Connection>(lake, lease, options, record, stop);
}

}  // namespace tarn::service
