#include <arrow/filesystem/s3fs.h>
#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/sts/STSClient.h>

#include "core/arrow.h"
#include "core/error.h"
#include "storage/clouds.h"
#include "storage/storage.h"

namespace tarn {
namespace {

constexpr int kRoleSeconds = 3600;
constexpr double kConnectSeconds = 5;

void AssumeRole(const S3Options& options, const std::string& endpoint, arrow::fs::S3Options& s3) {
  Aws::STS::STSClientConfiguration configuration;
  configuration.region = s3.region;
  configuration.endpointOverride = options.sts_endpoint.empty() ? endpoint : options.sts_endpoint;
  auto sts = std::make_shared<Aws::STS::STSClient>(
      s3.credentials_provider, std::make_shared<Aws::STS::Endpoint::STSEndpointProvider>(),
      configuration);
  s3.ConfigureAssumeRoleCredentials(options.role_arn, "tarn", options.external_id.Reveal(),
                                    kRoleSeconds, sts);
  // The SDK would go on without credentials, and the refusal would then seem the bucket's.
  if (s3.GetAccessKey().empty()) {
    throw Error(ErrorKind::kDenied, "cannot assume the role " + options.role_arn,
                "Check that STS can be reached, that these credentials have sts:AssumeRole on the "
                "role, and that `external_id` is the one in its trust policy.");
  }
}

}  // namespace

CloudClient ConnectS3(const ObjectAddress& address, const S3Options& options) {
  static const arrow::Status kStarted = arrow::fs::InitializeS3(
      {.log_level = arrow::fs::S3LogLevel::Off, .install_sigpipe_handler = true});
  std::string action = "reach " + address.origin;
  Check(kStarted, action);

  arrow::fs::S3Options s3 = options.access_key_id.empty() ? arrow::fs::S3Options::Defaults()
                                                          : arrow::fs::S3Options::FromAccessKey(
                                                                options.access_key_id.Reveal(),
                                                                options.secret_access_key.Reveal(),
                                                                options.session_token.Reveal());
  std::string endpoint =
      OrEnvironment(OrEnvironment(options.endpoint, "AWS_ENDPOINT_URL_S3"), "AWS_ENDPOINT_URL");
  s3.region = OrEnvironment(OrEnvironment(options.region, "AWS_REGION"), "AWS_DEFAULT_REGION");
  if (!endpoint.empty()) {
    SplitEndpoint(endpoint, s3.scheme, s3.endpoint_override);
    if (s3.region.empty()) s3.region = "us-east-1";
  } else if (s3.region.empty()) {
    s3.region = Unwrap(arrow::fs::ResolveS3BucketRegion(address.bucket), action);
  }
  if (!options.role_arn.empty()) AssumeRole(options, endpoint, s3);
  s3.retry_strategy = arrow::fs::S3RetryStrategy::GetAwsDefaultRetryStrategy(kRequestAttempts);
  s3.connect_timeout = kConnectSeconds;
  s3.request_timeout = kRequestSeconds;
  s3.allow_delayed_open = true;  // A small file is then one request.
  s3.background_writes = false;  // Parts would queue in memory without a bound.
  return {.files = Unwrap(arrow::fs::S3FileSystem::Make(s3), action)};
}

void ShutDownStorage() {
  if (arrow::fs::IsS3Initialized()) arrow::fs::EnsureS3Finalized().Warn();
}

}  // namespace tarn
