// What a request to a webhook must be like.
#pragma once

#include <functional>
#include <string>

#include "core/limits.h"
#include "core/secret.h"
#include "core/time.h"

namespace tarn::webhook {

enum class Auth : uint8_t { kNone, kToken, kHmac };
enum class Encoding : uint8_t { kHex, kBase64 };

inline constexpr const char* kIdHeader = "webhook-id";

struct Options {
  Auth auth = Auth::kNone;
  Secret secret;  // Or the token.
  // If empty, a token is a bearer's or in the query, and a signature is Standard Webhooks'.
  std::string header;
  Encoding encoding = Encoding::kHex;
  std::string id_field;
  Duration keep_ids = std::chrono::days(7);
  int64_t max_bytes = 5 * kMegabyte;
  int max_rate = 50'000;  // Requests a second.
  int64_t max_backlog = kKilobyte * kMegabyte;
};

// Empty if the request has no such header.
using Headers = std::function<std::string(const std::string& name)>;

bool HasToken(const Options& options, const Headers& headers, const std::string& query_token);
bool IsSigned(const Options& options, const Headers& headers, std::string_view body,
              int64_t now_micros);

// The key of a Standard Webhooks secret. Throws if it is not in base64.
std::string DecodeSecret(const Secret& secret);

}  // namespace tarn::webhook
