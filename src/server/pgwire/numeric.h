// PostgreSQL's numeric, whose binary form has digits to the base 10,000.
#pragma once

#include <string>
#include <string_view>

namespace tarn::pgwire {

// `text` is digits, with a minus and a point if need be.
void PutNumeric(std::string& out, std::string_view text);

// The reverse, which may also be NaN or an infinity.
std::string NumericText(std::string_view binary);

// DuckDB SQL for exactly the number that `text` spells. Throws if that takes over 38 digits.
std::string NumericLiteral(std::string_view text);

}  // namespace tarn::pgwire
