#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/secret.h"

namespace tarn {

struct HttpCall {
  std::string url;
  std::vector<std::string> headers;  // "Name: value"
  std::optional<std::string> body;   // With one it is a POST.
  // To sign it for AWS: "region:service", and "key id:secret key".
  std::string aws_scope;
  Secret aws_keys;
};

struct HttpAnswer {
  int status = 0;
  std::string body;

  bool ok() const { return status / 100 == 2; }
};

// Follows no redirect. Throws a transient error if there is no answer in 30 s, or one of over 16
// MB.
HttpAnswer Send(const HttpCall& call);

}  // namespace tarn
