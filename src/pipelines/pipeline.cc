#include "pipelines/pipeline.h"

#include "core/crypto.h"

namespace tarn::pipelines {

TARN_DEFINE_JSON(TableReport, table, source, status, copied, changes, error)

ConnectionOptions WithSalt(lake::Lake& lake, ConnectionOptions options) {
  if (options.hash_salt.empty())
    options.hash_salt = Secret(lake.catalog().EnsureSetting("hash_salt", RandomHex(64)));
  return options;
}

}  // namespace tarn::pipelines
