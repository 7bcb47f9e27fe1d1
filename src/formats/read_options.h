#pragma once

#include <algorithm>
#include <format>
#include <optional>
#include <string>
#include <vector>

#include "formats/cell.h"

namespace tarn {

enum class FileFormat : uint8_t { kCsv, kTsv, kJson, kParquet, kXlsx };

// What is left empty is told from the file: see docs/files.md.
struct ReadOptions {
  std::optional<FileFormat> format;
  std::optional<char> delimiter;
  std::string encoding;
  std::optional<bool> header;
  std::optional<int> skip_lines;
  std::optional<bool> decimal_comma;
  std::optional<DateOrder> date_order;
  std::vector<std::string> null_values;
  std::string sheet;
};

// For a message that serves tarn.yaml and `tarn load` alike.
inline std::string OptionName(std::string_view key) {
  std::string flag(key);
  std::ranges::replace(flag, '_', '-');
  return std::format("`{}` (--{})", key, flag);
}

}  // namespace tarn
