#pragma once

#include <memory>
#include <stop_token>

#include "pipelines/pipeline.h"

namespace tarn::service {

// Of the connection's kind.
std::unique_ptr<pipelines::Pipeline> OpenPipeline(lake::Lake& lake, const catalog::Lease& lease,
                                                  const pipelines::ConnectionOptions& options,
                                                  pipelines::SyncRecord& record,
                                                  const std::stop_token& stop = {});

}  // namespace tarn::service
