// Snowflake's SQL API, and its ways of writing names and text.
#pragma once

#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "project/warehouse_options.h"

namespace tarn::service {

// By column, in lower case. NULL is empty.
using SnowflakeRow = std::map<std::string, std::string>;

// Runs one statement to its end, and gives the first part of its result. A refused log-in is
// kDenied, and a statement that fails is kInvalidInput.
std::vector<SnowflakeRow> RunInSnowflake(const project::SnowflakeOptions& options,
                                         const std::string& statement, const std::stop_token& stop);

// The name that Snowflake stores for one that SQL has without quotes. One that needs quotes stays
// as it is.
std::string SnowflakeFolded(std::string name);
// The same for a name that may be in double quotes.
std::string SnowflakeStored(const std::string& written);

std::string SnowflakeLiteral(std::string_view text);

}  // namespace tarn::service
