// Checked reading of JSON that came from outside. All of these throw kInvalidInput.
#pragma once

#include <cstdint>
#include <format>
#include <string>

#include "core/error.h"
#include "core/json.h"

namespace tarn {

template <typename... Arguments>
void Demand(bool holds, std::format_string<Arguments...> format, Arguments&&... arguments) {
  if (!holds)
    throw Error(ErrorKind::kInvalidInput,
                std::format(format, std::forward<Arguments>(arguments)...));
}

// A member that must be of that type. JSON's own conversions would take 1.5 for 1.
int64_t Long(const Json& object, const char* key);
int Int(const Json& object, const char* key);
bool Flag(const Json& object, const char* key);
const Json& Array(const Json& object, const char* key);
const std::string& Text(const Json& object, const char* key);
// An object of strings.
const Json& Strings(const Json& object, const char* key);
// Absent and null are alike.
bool Has(const Json& object, const char* key);

}  // namespace tarn
