#include <arrow/filesystem/azurefs.h>

#include <azure/storage/blobs/blob_service_client.hpp>
#include <azure/storage/blobs/block_blob_client.hpp>
#include <azure/storage/files/datalake/datalake_sas_builder.hpp>

#include "core/arrow.h"
#include "core/error.h"
#include "storage/clouds.h"

namespace tarn {
namespace {

std::string KeyOf(const AzureOptions& options) {
  return options.sas_token.empty()
             ? OrEnvironment(options.account_key.Reveal(), "AZURE_STORAGE_KEY")
             : "";
}

std::string TokenOf(const AzureOptions& options) {
  return OrEnvironment(options.sas_token.Reveal(), "AZURE_STORAGE_SAS_TOKEN");
}

arrow::fs::AzureOptions Access(const ObjectAddress& address, const AzureOptions& options) {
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

  if (std::string key = KeyOf(options); !key.empty()) {
    Check(azure.ConfigureAccountKeyCredential(key), action);
  } else if (std::string token = TokenOf(options); !token.empty()) {
    Check(azure.ConfigureSASCredential(token.starts_with('?') ? token : "?" + token), action);
  }
  return azure;
}

}  // namespace

CloudClient ConnectAzure(const ObjectAddress& address, const AzureOptions& options) {
  std::string action = "reach " + address.origin;
  arrow::fs::AzureOptions azure = Access(address, options);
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

StorageCredentials VendAzure(const ObjectAddress& folder, const Grant& grant,
                             const AzureOptions& options) try {
  arrow::fs::AzureOptions azure = Access(folder, options);
  auto expiry = std::chrono::system_clock::now() + std::chrono::seconds(kGrantSeconds);
  Azure::Storage::Sas::DataLakeSasBuilder sas;
  sas.Protocol = azure.dfs_storage_scheme == "https"
                     ? Azure::Storage::Sas::SasProtocol::HttpsOnly
                     : Azure::Storage::Sas::SasProtocol::HttpsAndHttp;
  sas.ExpiresOn = expiry;
  sas.FileSystemName = folder.bucket;
  sas.Path = folder.key;
  sas.Resource = Azure::Storage::Sas::DataLakeSasResource::Directory;
  sas.IsDirectory = true;
  sas.DirectoryDepth = static_cast<int32_t>(std::ranges::count(folder.key, '/') + 1);
  sas.SetPermissions(grant.write ? "racwdl" : "rl");

  std::string token;
  if (std::string key = KeyOf(options); !key.empty()) {
    token =
        sas.GenerateSasToken(Azure::Storage::StorageSharedKeyCredential(azure.account_name, key));
  } else if (TokenOf(options).empty()) {
    auto service = Unwrap(azure.MakeBlobServiceClient(), "reach " + folder.origin);
    token = sas.GenerateSasToken(service->GetUserDelegationKey(expiry).Value, azure.account_name);
  } else {
    throw Error(ErrorKind::kUsage, "a SAS cannot be made from another",
                "Give Tarn the account's key, or an identity.");
  }
  auto millis = std::chrono::duration_cast<std::chrono::milliseconds>(expiry.time_since_epoch());
  return {.properties = {
              {"adls.sas-token." + folder.host, token.substr(1)},
              {"adls.sas-token-expires-at-ms." + folder.host, std::to_string(millis.count())}}};
} catch (const Azure::Core::RequestFailedException& failure) {
  bool refused = failure.StatusCode == Azure::Core::Http::HttpStatusCode::Forbidden;
  throw Error(refused ? ErrorKind::kDenied : ErrorKind::kTransient,
              "cannot get a user delegation key: " + failure.ErrorCode,
              "Give Tarn's identity the role Storage Blob Delegator on the account.");
}

}  // namespace tarn
