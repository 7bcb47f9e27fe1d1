// The values of parameters, as DuckDB SQL.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/pgwire/encoder.h"

namespace tarn::pgwire {

// One expression that no bytes can break out of. It is cast to the type `oid`. If that is 0 or not
// known it is a string, which takes the type that its place needs.
std::string Literal(int32_t oid, Format format, std::optional<std::string_view> value);

// What stands for a parameter while a statement is described.
std::string Placeholder(int32_t oid);

}  // namespace tarn::pgwire
