#include "project/lake_section.h"

namespace tarn::project {
namespace {

namespace fs = std::filesystem;

void ReadEndpoint(const Section& section, const std::string& key, std::string& url) {
  section.Read(key, url);
  if (url.empty() || ((url.starts_with("http://") || url.starts_with("https://")) &&
                      url.find_first_of("@?") == std::string::npos)) {
    return;
  }
  throw section.Problem(key, "must be a URL with no credentials in it",
                        "Write it like https://host or http://127.0.0.1:9000.");
}

S3Options ReadS3(const Section& lake) {
  Section section = lake.Child("s3", {"region", "endpoint", "access_key_id", "secret_access_key",
                                      "session_token", "role_arn", "external_id", "sts_endpoint"});
  S3Options s3;
  section.Read("region", s3.region);
  ReadEndpoint(section, "endpoint", s3.endpoint);
  section.Read("access_key_id", s3.access_key_id);
  section.Read("secret_access_key", s3.secret_access_key);
  section.Read("session_token", s3.session_token);
  section.Read("role_arn", s3.role_arn);
  section.Read("external_id", s3.external_id);
  ReadEndpoint(section, "sts_endpoint", s3.sts_endpoint);
  if (s3.access_key_id.empty() != s3.secret_access_key.empty())
    throw section.Problem("", "`access_key_id` and `secret_access_key` go together");
  if (s3.role_arn.empty() && !s3.external_id.empty())
    throw section.Problem("external_id", "is of no use without `role_arn`");
  return s3;
}

GcsOptions ReadGcs(const Section& lake, const fs::path& folder) {
  Section section = lake.Child("gcs", {"credentials_file", "service_account", "endpoint"});
  GcsOptions gcs;
  if (section.Has("credentials_file"))
    gcs.credentials_file = section.ReadPath("credentials_file", folder, "");
  section.Read("service_account", gcs.service_account);
  ReadEndpoint(section, "endpoint", gcs.endpoint);
  return gcs;
}

AzureOptions ReadAzure(const Section& lake) {
  Section section = lake.Child("azure", {"account_key", "sas_token", "endpoint"});
  AzureOptions azure;
  section.Read("account_key", azure.account_key);
  section.Read("sas_token", azure.sas_token);
  ReadEndpoint(section, "endpoint", azure.endpoint);
  return azure;
}

std::string ReadStorage(const Section& lake, const fs::path& folder) {
  std::string url;
  lake.Read("storage", url);
  if (!url.contains("://")) return lake.ReadPath("storage", folder, "lake");
  url.resize(url.find_last_not_of('/') + 1);
  std::optional<ObjectAddress> address;
  try {
    address = ParseAddress(url);
  } catch (const Error& error) {
    throw lake.Problem("storage", error.what(), error.mend());
  }
  if (!address)
    throw lake.Problem("storage", "must be a folder, or a URL of a bucket and a prefix");
  // Other engines would read these as parts of a URL.
  if (address->key.find_first_of("?#%") != std::string::npos || address->path().contains("//"))
    throw lake.Problem("storage", "the prefix cannot have ?, #, % or // in it");
  return url;
}

}  // namespace

lake::LakeOptions ReadLake(const Section& root, const fs::path& folder) {
  Section section = root.Child("lake", {"storage", "state", "keep_history", "keep_recent",
                                        "keep_orphans", "cache_size", "s3", "gcs", "azure"});
  lake::LakeOptions options{.storage = ReadStorage(section, folder),
                            .state = section.ReadPath("state", folder, ".tarn/state.db"),
                            .cache = folder / ".tarn/cache"};
  options.clouds = {
      .s3 = ReadS3(section), .gcs = ReadGcs(section, folder), .azure = ReadAzure(section)};
  section.ReadBytes("cache_size", options.cache_bytes);
  section.Read("keep_history", options.history.keep_history);
  section.Read("keep_recent", options.history.keep_recent);
  section.Read("keep_orphans", options.history.keep_orphans);
  return options;
}

}  // namespace tarn::project
