#include <arrow/filesystem/s3fs.h>
#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/sts/STSClient.h>
#include <aws/sts/model/AssumeRoleRequest.h>

#include <format>

#include "core/arrow.h"
#include "core/error.h"
#include "core/json.h"
#include "storage/aws.h"
#include "storage/clouds.h"
#include "storage/storage.h"

namespace tarn {
namespace {

constexpr int kRoleSeconds = 3600;
constexpr double kConnectSeconds = 5;

std::string EndpointOf(const S3Options& options) {
  return OrEnvironment(OrEnvironment(options.endpoint, "AWS_ENDPOINT_URL_S3"), "AWS_ENDPOINT_URL");
}

// With Tarn's own credentials, before it assumes any role.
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
  Aws::STS::STSClientConfiguration configuration;
  configuration.region = s3.region;
  configuration.endpointOverride =
      options.sts_endpoint.empty() ? EndpointOf(options) : options.sts_endpoint;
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
  // The SDK would go on without credentials, and the refusal would then seem the bucket's.
  if (s3.GetAccessKey().empty()) {
    throw Error(ErrorKind::kDenied, "cannot assume the role " + options.role_arn,
                "Check that STS can be reached, that these credentials have sts:AssumeRole on the "
                "role, and that `external_id` is the one in its trust policy.");
  }
  return s3;
}

// A session gets what both the role and this allow. `region` is empty for other stores than AWS.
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
  // For buckets that encrypt with a key of their own. AWS applies it only to requests from S3.
  if (!region.empty()) {
    Json keys = allow({"kms:Decrypt", "kms:GenerateDataKey"}, "*");
    keys["Condition"]["StringLike"]["kms:ViaService"] = "s3.*";
    statements.push_back(keys);
  }
  return {{"Version", "2012-10-17"}, {"Statement", statements}};
}

}  // namespace

CloudClient ConnectS3(const ObjectAddress& address, const S3Options& options) {
  arrow::fs::S3Options s3 = Access(address, options);
  s3.retry_strategy = arrow::fs::S3RetryStrategy::GetAwsDefaultRetryStrategy(kRequestAttempts);
  s3.connect_timeout = kConnectSeconds;
  s3.request_timeout = kRequestSeconds;
  s3.allow_delayed_open = true;  // A small file is then one request.
  s3.background_writes = false;  // Parts would queue in memory without a bound.
  return {.files = Unwrap(arrow::fs::S3FileSystem::Make(s3), "reach " + address.origin)};
}

StorageCredentials VendS3(const ObjectAddress& folder, const Grant& grant,
                          const S3Options& options) {
  std::string endpoint = EndpointOf(options);
  std::string role = options.vend_role_arn.empty() ? options.role_arn : options.vend_role_arn;
  if (role.empty() && endpoint.empty())
    throw Error(ErrorKind::kUsage, "there is no role to assume", "Set `lake.s3.vend_role_arn`.");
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
  if (arrow::fs::IsS3Initialized())
    ARROW_WARN_NOT_OK(arrow::fs::EnsureS3Finalized(), "cannot stop the AWS SDK");
}

}  // namespace tarn
