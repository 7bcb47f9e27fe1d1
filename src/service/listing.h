#pragma once

#include <string>
#include <vector>

#include "core/json.h"
#include "core/time.h"

namespace tarn::service {

// An answer in rows, for a command line or an API to show.
struct Listing {
  std::vector<std::string> columns;
  std::vector<std::vector<Json>> rows;
  bool failed = false;  // Something in it went wrong, or a difference was found.
  bool single = false;  // Its one row is a thing, not a list of one.
};

// Null for 0.
inline Json Time(int64_t micros) { return micros == 0 ? Json() : Json(FormatRfc3339(micros)); }

}  // namespace tarn::service
