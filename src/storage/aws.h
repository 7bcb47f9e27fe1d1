#pragma once

#include <functional>
#include <string>

#include "storage/address.h"
#include "storage/options.h"

namespace tarn {

struct AwsKeys {
  std::string region;
  Secret access_key_id;
  Secret secret_access_key;
  Secret session_token;
};

// What Tarn reaches the bucket with, for signing requests to other services. Call the result for
// each request, since keys expire.
std::function<AwsKeys()> FindAwsKeys(const ObjectAddress& address, const S3Options& options);

}  // namespace tarn
