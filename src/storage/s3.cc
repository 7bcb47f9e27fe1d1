#include <arrow/filesystem/s3fs.h>
#include <arrow/util/thread_pool.h>
#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/utils/HashingUtils.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/DeleteObjectsRequest.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/sts/STSClient.h>
#include <aws/sts/model/AssumeRoleRequest.h>

#include <format>
#include <mutex>
#include <utility>

#include "clients/http/plain_http.h"
#include "core/arrow.h"
#include "core/error.h"
#include "core/json.h"
#include "core/limits.h"
#include "storage/aws.h"
#include "storage/background.h"
#include "storage/clouds.h"
#include "storage/storage.h"

namespace tarn {
namespace {

constexpr int kRoleSeconds = 3600;
constexpr double kConnectSeconds = 5;
constexpr size_t kKeysPerDelete = 1000;  // S3's limit.

std::string EndpointOf(const S3Options& options) {
  return OrEnvironment(OrEnvironment(options.endpoint, "AWS_ENDPOINT_URL_S3"), "AWS_ENDPOINT_URL");
}

// The S3 options with Tarn's own credentials, before it assumes any role.
arrow::fs::S3Options OwnAccess(const ObjectAddress& address, const S3Options& options) {
  static const arrow::Status kStarted = arrow::fs::InitializeS3(
      {.log_level = arrow::fs::S3LogLevel::Off, .install_sigpipe_handler = true});
  std::string action = "reach " + address.origin;
  Check(kStarted, action);

  arrow::fs::S3Options s3 = options.access_key_id.empty() ? arrow::fs::S3Options::Defaults()
                                                          : arrow::fs::S3Options::FromAccessKey(
                                                                options.access_key_id.Reveal(),
                                                                options.secret_access_key.Reveal(),
                                                                options.session_token.Reveal());
  s3.region = OrEnvironment(OrEnvironment(options.region, "AWS_REGION"), "AWS_DEFAULT_REGION");
  if (std::string endpoint = EndpointOf(options); !endpoint.empty()) {
    SplitEndpoint(endpoint, s3.scheme, s3.endpoint_override);
    if (s3.region.empty()) s3.region = "us-east-1";
  } else if (s3.region.empty()) {
    s3.region = Unwrap(arrow::fs::ResolveS3BucketRegion(address.bucket), action);
  }
  return s3;
}

std::shared_ptr<Aws::STS::STSClient> ConnectSts(const S3Options& options,
                                                const arrow::fs::S3Options& s3) {
  std::string endpoint = options.sts_endpoint.empty() ? EndpointOf(options) : options.sts_endpoint;
  if (!options.tls_off) RefusePlainRemote(endpoint, "a request for a role's secret key", "`s3`");
  Aws::STS::STSClientConfiguration configuration;
  configuration.region = s3.region;
  configuration.endpointOverride = endpoint;
  configuration.retryStrategy =
      std::make_shared<Aws::Client::DefaultRetryStrategy>(kRequestAttempts);
  return std::make_shared<Aws::STS::STSClient>(
      s3.credentials_provider, std::make_shared<Aws::STS::Endpoint::STSEndpointProvider>(),
      configuration);
}

arrow::fs::S3Options Access(const ObjectAddress& address, const S3Options& options) {
  arrow::fs::S3Options s3 = OwnAccess(address, options);
  if (options.role_arn.empty()) return s3;
  s3.ConfigureAssumeRoleCredentials(options.role_arn, "tarn", options.external_id.Reveal(),
                                    kRoleSeconds, ConnectSts(options, s3));
  // The SDK would continue without credentials, and the refusal would then seem to come from the
  // bucket.
  if (s3.GetAccessKey().empty()) {
    throw Error(ErrorKind::kDenied, "cannot assume the role " + options.role_arn,
                "Check that STS can be reached, that these credentials have sts:AssumeRole on the "
                "role, and that `external_id` is the one in its trust policy.");
  }
  return s3;
}

// A session may do only what both the role and this policy allow. `region` is empty for stores
// other than AWS.
Json SessionPolicy(const ObjectAddress& folder, const std::string& region, bool write) {
  std::string prefix;
  for (char c : folder.key)
    prefix += c == '*' || c == '?' || c == '$' ? std::format("${{{}}}", c) : std::string(1, c);
  std::string partition = region.starts_with("cn-") ? "aws-cn" : "aws";
  if (region.starts_with("us-gov-")) partition = "aws-us-gov";
  std::string bucket = std::format("arn:{}:s3:::{}", partition, folder.bucket);
  auto allow = [](const std::vector<std::string>& actions, const std::string& resource) {
    return Json{{"Effect", "Allow"}, {"Action", actions}, {"Resource", resource}};
  };
  std::vector<std::string> actions = {"s3:GetObject"};
  if (write)
    actions.insert(actions.end(), {"s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"});
  Json list = allow({"s3:ListBucket"}, bucket);
  list["Condition"]["StringLike"]["s3:prefix"] = prefix + "/*";
  Json statements = {allow(actions, std::format("{}/{}/*", bucket, prefix)), list,
                     allow({"s3:GetBucketLocation"}, bucket)};
  // For buckets that encrypt with their own KMS key. The condition limits it to requests that come
  // from S3.
  if (!region.empty()) {
    Json keys = allow({"kms:Decrypt", "kms:GenerateDataKey"}, "*");
    keys["Condition"]["StringLike"]["kms:ViaService"] = "s3.*";
    statements.push_back(keys);
  }
  return {{"Version", "2012-10-17"}, {"Statement", statements}};
}

// Arrow gives a client as many connections as its context has threads, and 25 by default. Reading
// ahead must leave connections for the requests that somebody waits for.
arrow::io::IOContext WideContext() {
  static const auto kThreads =
      Unwrap(arrow::internal::ThreadPool::MakeEternal(3 * kBackgroundThreads));
  return arrow::io::IOContext(kThreads.get());
}

constexpr unsigned kDirectConnections = 128;
constexpr size_t kSmallUploadBytes = 2 * kMegabyte;

// The SDK's own client, with the same settings as Arrow's. It connects on first use.
class DirectClient {
 public:
  DirectClient(std::string bucket, arrow::fs::S3Options s3, int attempts)
      : bucket_(std::move(bucket)), s3_(std::move(s3)), attempts_(attempts) {}

  arrow::Status Put(const std::string& key, const std::string& bytes) {
    std::call_once(connected_, [&] { Connect(); });
    Aws::S3::Model::PutObjectRequest request = PutRequest(key, bytes);
    using Aws::Utils::HashingUtils;
    request.SetContentMD5(HashingUtils::Base64Encode(HashingUtils::CalculateMD5(bytes)));
    return StatusOf(client_->PutObject(request));
  }

  arrow::Result<bool> PutIfAbsent(const std::string& key, std::string_view bytes) {
    std::call_once(connected_, [&] { Connect(); });
    Aws::S3::Model::PutObjectRequest request = PutRequest(key, bytes);
    request.SetIfNoneMatch("*");
    auto outcome = client_->PutObject(request);
    if (outcome.IsSuccess()) return true;
    const Aws::S3::S3Error& failure = outcome.GetError();
    // CONFLICT means that another write of the key is still in progress, and that one may yet fail.
    using enum Aws::Http::HttpResponseCode;
    if (failure.GetResponseCode() == PRECONDITION_FAILED || failure.GetResponseCode() == CONFLICT)
      return false;
    if (failure.GetResponseCode() == NOT_IMPLEMENTED)
      return arrow::Status::Invalid("the store has no conditional writes (If-None-Match)");
    return StatusOf(outcome);
  }

  // Bypasses Arrow, which makes three requests for each object, one of which writes a marker for
  // its folder.
  arrow::Status Remove(std::span<const std::string> keys) {
    namespace model = Aws::S3::Model;
    std::call_once(connected_, [&] { Connect(); });
    if (keys.size() == 1) {
      return StatusOf(
          client_->DeleteObject(model::DeleteObjectRequest().WithBucket(bucket_).WithKey(keys[0])));
    }
    model::Delete objects;
    objects.SetQuiet(true);
    for (const std::string& key : keys) objects.AddObjects(model::ObjectIdentifier().WithKey(key));
    model::DeleteObjectsRequest request;
    request.WithBucket(bucket_).WithDelete(std::move(objects));
    // Stores other than AWS require this checksum, which the SDK no longer adds.
    using Aws::Utils::HashingUtils;
    request.SetAdditionalCustomHeaderValue(
        "content-md5",
        HashingUtils::Base64Encode(HashingUtils::CalculateMD5(request.SerializePayload())));
    auto outcome = client_->DeleteObjects(request);
    if (!outcome.IsSuccess()) return StatusOf(outcome);
    for (const model::Error& failure : outcome.GetResult().GetErrors()) {
      if (failure.GetCode() != "NoSuchKey")
        return arrow::Status::IOError(failure.GetCode(), " for ", failure.GetKey());
    }
    return arrow::Status::OK();
  }

 private:
  static arrow::Status StatusOf(const auto& outcome) {
    if (outcome.IsSuccess()) return arrow::Status::OK();
    const Aws::S3::S3Error& failure = outcome.GetError();
    std::string name = failure.GetExceptionName();
    // A refusal with no body has no name.
    if (name.empty() && failure.GetResponseCode() == Aws::Http::HttpResponseCode::FORBIDDEN)
      name = "AccessDenied";
    return arrow::Status::IOError(name, " ", failure.GetMessage());
  }

  Aws::S3::Model::PutObjectRequest PutRequest(const std::string& key,
                                              std::string_view bytes) const {
    Aws::S3::Model::PutObjectRequest request;
    request.WithBucket(bucket_).WithKey(key);
    request.SetContentType("application/octet-stream");
    request.SetBody(std::make_shared<Aws::StringStream>(std::string(bytes)));
    return request;
  }

  void Connect() {
    Aws::S3::S3ClientConfiguration configuration({.shouldDisableIMDS = true});
    configuration.region = s3_.region;
    configuration.endpointOverride = s3_.endpoint_override;
    configuration.scheme = Aws::Http::SchemeMapper::FromString(s3_.scheme.c_str());
    configuration.maxConnections = kDirectConnections;
    configuration.useVirtualAddressing = s3_.endpoint_override.empty();
    configuration.connectTimeoutMs = std::lround(s3_.connect_timeout * 1000);
    configuration.requestTimeoutMs = std::lround(s3_.request_timeout * 1000);
    configuration.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(attempts_);
    // Many other stores refuse the checksums that the SDK adds by default.
    configuration.checksumConfig.requestChecksumCalculation =
        Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
    client_ = std::make_unique<Aws::S3::S3Client>(s3_.credentials_provider, nullptr, configuration);
  }

  std::string bucket_;
  arrow::fs::S3Options s3_;
  int attempts_;
  std::once_flag connected_;
  std::unique_ptr<Aws::S3::S3Client> client_;
};

// Sends a small object itself, and passes a larger one to Arrow. Arrow fills a buffer of 10 MB for
// an object of any size, which is too much for a commit that writes hundreds of small files.
class S3Upload final : public arrow::io::OutputStream {
 public:
  S3Upload(std::shared_ptr<DirectClient> direct, std::shared_ptr<arrow::fs::FileSystem> files,
           const std::string& bucket, const std::string& key)
      : direct_(std::move(direct)),
        files_(std::move(files)),
        key_(key),
        path_(bucket + "/" + key) {}

  arrow::Status Write(const void* data, int64_t size) override {
    position_ += size;
    if (!large_ && std::cmp_less_equal(position_, kSmallUploadBytes)) {
      small_.append(static_cast<const char*>(data), static_cast<size_t>(size));
      return arrow::Status::OK();
    }
    if (!large_) {
      ARROW_ASSIGN_OR_RAISE(large_, files_->OpenOutputStream(path_));
      std::string start = std::exchange(small_, {});
      ARROW_RETURN_NOT_OK(large_->Write(start.data(), std::ssize(start)));
    }
    return large_->Write(data, size);
  }

  arrow::Status Close() override {
    if (large_) return large_->Close();
    return std::exchange(closed_, true) ? arrow::Status::OK() : direct_->Put(key_, small_);
  }

  arrow::Status Abort() override {
    closed_ = true;
    return large_ ? large_->Abort() : arrow::Status::OK();
  }

  arrow::Result<int64_t> Tell() const override { return position_; }
  bool closed() const override { return large_ ? large_->closed() : closed_; }

 private:
  std::shared_ptr<DirectClient> direct_;
  std::shared_ptr<arrow::fs::FileSystem> files_;
  std::string key_;
  std::string path_;
  std::string small_;
  std::shared_ptr<arrow::io::OutputStream> large_;
  int64_t position_ = 0;
  bool closed_ = false;
};

}  // namespace

CloudClient ConnectS3(const ObjectAddress& address, const S3Options& options, bool fails_fast) {
  arrow::fs::S3Options s3 = Access(address, options);
  if (std::string endpoint = EndpointOf(options); !options.tls_off && IsPlainRemote(endpoint)) {
    // A signed request does not contain the secret key, but it does contain the session token.
    Aws::Auth::AWSCredentials keys = s3.credentials_provider->GetAWSCredentials();
    if (!keys.GetSessionToken().empty()) RefusePlainRemote(endpoint, "the session token", "`s3`");
    // Stays anonymous, or the SDK might find a session token later and send it.
    if (keys.IsEmpty()) s3.ConfigureAnonymousCredentials();
  }
  int attempts = fails_fast ? 0 : kRequestAttempts;
  s3.retry_strategy = arrow::fs::S3RetryStrategy::GetAwsDefaultRetryStrategy(attempts);
  s3.connect_timeout = fails_fast ? kImpatientSeconds : kConnectSeconds;
  s3.request_timeout = fails_fast ? kImpatientSeconds : kRequestSeconds;
  s3.allow_delayed_open = true;  // A small file is then one request.
  s3.background_writes = false;  // Parts would queue in memory without a bound.
  auto direct = std::make_shared<DirectClient>(address.bucket, s3, attempts);
  std::shared_ptr<arrow::fs::FileSystem> files =
      Unwrap(arrow::fs::S3FileSystem::Make(s3, WideContext()), "reach " + address.origin);
  auto create = [direct, files, bucket = address.bucket](const std::string& key) {
    return std::make_shared<S3Upload>(direct, files, bucket, key);
  };
  return {.files = files,
          .put_if_absent = std::bind_front(&DirectClient::PutIfAbsent, direct),
          .create = create,
          .remove = std::bind_front(&DirectClient::Remove, direct),
          .keys_per_removal = kKeysPerDelete};
}

StorageCredentials VendS3(const ObjectAddress& folder, const Grant& grant,
                          const S3Options& options) {
  std::string endpoint = EndpointOf(options);
  std::string role = options.vend_role_arn.empty() ? options.role_arn : options.vend_role_arn;
  if (role.empty() && endpoint.empty())
    throw Error(ErrorKind::kUsage, "there is no role to assume", "Set `lake.s3.vend_role_arn`.");
  if (!options.tls_off) RefusePlainRemote(endpoint, "vended credentials", "`s3`");
  arrow::fs::S3Options s3 = OwnAccess(folder, options);
  Aws::STS::Model::AssumeRoleRequest request;
  if (!role.empty()) request.SetRoleArn(role);
  if (!options.external_id.empty()) request.SetExternalId(options.external_id.Reveal());
  request.SetRoleSessionName("tarn-" + grant.holder);
  request.SetDurationSeconds(kGrantSeconds);
  request.SetPolicy(SessionPolicy(folder, endpoint.empty() ? s3.region : "", grant.write).dump());
  auto outcome = ConnectSts(options, s3)->AssumeRole(request);
  if (!outcome.IsSuccess()) {
    const auto& failure = outcome.GetError();
    throw Error(failure.ShouldRetry() ? ErrorKind::kTransient : ErrorKind::kDenied,
                "STS refuses a session: " + failure.GetMessage(),
                "Check that Tarn's credentials have sts:AssumeRole on the role.");
  }
  const auto& session = outcome.GetResult().GetCredentials();
  std::map<std::string, std::string> properties = {
      {"s3.access-key-id", session.GetAccessKeyId()},
      {"s3.secret-access-key", session.GetSecretAccessKey()},
      {"s3.session-token", session.GetSessionToken()},
      {"s3.session-token-expires-at-ms", std::to_string(session.GetExpiration().Millis())},
      {"s3.region", s3.region},
      {"client.region", s3.region}};
  if (!endpoint.empty())
    properties.insert({{"s3.endpoint", endpoint}, {"s3.path-style-access", "true"}});
  return {.properties = properties};
}

std::function<AwsKeys()> FindAwsKeys(const ObjectAddress& address, const S3Options& options) {
  return [s3 = Access(address, options)] {
    Aws::Auth::AWSCredentials keys = s3.credentials_provider->GetAWSCredentials();
    return AwsKeys{.region = s3.region,
                   .access_key_id = Secret(keys.GetAWSAccessKeyId()),
                   .secret_access_key = Secret(keys.GetAWSSecretKey()),
                   .session_token = Secret(keys.GetSessionToken())};
  };
}

void ShutDownStorage() {
  WaitForBackground();
  if (arrow::fs::IsS3Initialized())
    ARROW_WARN_NOT_OK(arrow::fs::EnsureS3Finalized(), "cannot stop the AWS SDK");
}

}  // namespace tarn
