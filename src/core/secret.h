#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace tarn {

// Text that must not reach a log, an error or the lake. It cannot be formatted or turned into JSON,
// so every use shows as a call of Reveal().
class Secret {
 public:
  Secret() = default;
  explicit Secret(std::string text) : text_(std::move(text)) {}

  const std::string& Reveal() const { return text_; }
  bool empty() const { return text_.empty(); }

 private:
  std::string text_;
};

}  // namespace tarn
