#include <arrow/filesystem/azurefs.h>

#include <azure/storage/blobs/blob_service_client.hpp>
#include <azure/storage/blobs/block_blob_client.hpp>

#include "core/arrow.h"
#include "storage/clouds.h"

namespace tarn {

CloudClient ConnectAzure(const ObjectAddress& address, const AzureOptions& options) {
  std::string action = "reach " + address.origin;
  arrow::fs::AzureOptions azure;
  size_t dfs = address.host.find(".dfs.");
  azure.account_name = address.host.substr(0, dfs);
  azure.dfs_storage_authority = address.host.substr(dfs);
  azure.blob_storage_authority = ".blob" + address.host.substr(dfs + 4);
  if (!options.endpoint.empty()) {
    SplitEndpoint(options.endpoint, azure.blob_storage_scheme, azure.blob_storage_authority);
    SplitEndpoint(options.endpoint, azure.dfs_storage_scheme, azure.dfs_storage_authority);
  }
  azure.background_writes = false;

  std::string key = OrEnvironment(options.account_key.Reveal(), "AZURE_STORAGE_KEY");
  std::string token = OrEnvironment(options.sas_token.Reveal(), "AZURE_STORAGE_SAS_TOKEN");
  if (!key.empty() && options.sas_token.empty()) {
    Check(azure.ConfigureAccountKeyCredential(key), action);
  } else if (!token.empty()) {
    Check(azure.ConfigureSASCredential(token.starts_with('?') ? token : "?" + token), action);
  }

  // Arrow's streams first make an empty blob, which a reader of a Delta log must never see.
  auto put =
      [container =
           Unwrap(azure.MakeBlobServiceClient(), action)->GetBlobContainerClient(address.bucket)](
          const std::string& name, std::string_view bytes) -> arrow::Status {
    try {
      container.GetBlockBlobClient(name).UploadFrom(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                    bytes.size());
      return arrow::Status::OK();
    } catch (const Azure::Core::RequestFailedException& failure) {
      return arrow::Status::IOError(failure.ErrorCode, " ", failure.what());
    } catch (const Azure::Core::Credentials::AuthenticationException& failure) {
      return arrow::Status::IOError("AuthenticationFailed ", failure.what());
    }
  };
  return {.files = Unwrap(arrow::fs::AzureFileSystem::Make(azure), action), .put = put};
}

}  // namespace tarn
