#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/pgwire/encoder.h"

namespace tarn::pgwire {

struct Parameter {
  Format format = Format::kText;
  std::optional<std::string_view> value;
};

// A statement with places for parameters. Their values become part of its text, so that they prune
// files as constants do, and nothing is planned before then.
class Prepared {
 public:
  // `text` has at most one statement. `oids` are the types of its first parameters, or 0.
  Prepared(std::string_view text, std::vector<int32_t> oids);

  // One for each parameter. One that was left open has the type that it is cast to, or else 0.
  const std::vector<int32_t>& oids() const { return oids_; }
  int64_t bytes() const;

  std::string WithValues(std::span<const Parameter> parameters) const;
  // Fit only to be described.
  std::string WithPlaceholders() const;

 private:
  struct Place {
    size_t offset = 0;
    size_t length = 0;
    size_t parameter = 0;
  };

  std::string With(std::span<const std::string> literals) const;

  std::string text_;
  std::vector<int32_t> oids_;
  std::vector<Place> places_;
};

}  // namespace tarn::pgwire
