#include <arrow/filesystem/gcsfs.h>

#include "core/arrow.h"
#include "storage/clouds.h"
#include "storage/storage.h"

namespace tarn {

CloudClient ConnectGcs(const GcsOptions& options) {
  using Options = arrow::fs::GcsOptions;
  Options gcs;
  if (options.endpoint.starts_with("http://")) {
    gcs = Options::Anonymous();
  } else {
    gcs = options.credentials_file.empty()
              ? Options::Defaults()
              : Options::FromServiceAccountCredentials(Storage().Read(options.credentials_file));
    if (!options.service_account.empty())
      gcs = Options::FromImpersonatedServiceAccount(gcs.credentials, options.service_account);
  }
  if (!options.endpoint.empty()) SplitEndpoint(options.endpoint, gcs.scheme, gcs.endpoint_override);
  gcs.retry_limit_seconds = kRequestSeconds;
  return {.files = Unwrap(arrow::fs::GcsFileSystem::Make(gcs), "reach Google Cloud Storage")};
}

}  // namespace tarn
