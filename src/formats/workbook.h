// The cells of an xlsx file (ECMA-376), as text in the plain spelling of their values.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "formats/header.h"
#include "formats/zip.h"

namespace tarn {

class Workbook {
 public:
  struct Sheet {
    std::string name;
    std::string part;
    bool hidden = false;
  };

  Workbook(std::shared_ptr<arrow::io::RandomAccessFile> file, std::optional<bool> decimal_comma);

  const std::vector<Sheet>& sheets() const { return sheets_; }

  // Gives the rows that have a value, up to their last one, until `take` returns false. A formula
  // has the value that was saved with it.
  void ReadRows(const Sheet& sheet, const std::function<bool(SampleRow)>& take);

 private:
  // What a cell's format makes of its number.
  enum class Style : uint8_t { kNumber, kMoment, kClock };

  void ReadSharedStrings(const std::string& part);
  void ReadStyles(const std::string& part);
  static Style StyleOf(std::string_view format);
  std::string CellText(std::string_view type, size_t style, std::string value) const;
  std::string NumberText(Style style, std::string value) const;
  std::string FractionText(double number) const;

  ZipArchive zip_;
  std::optional<bool> decimal_comma_;
  std::vector<Sheet> sheets_;
  std::string strings_;
  std::vector<uint32_t> string_starts_{0};
  std::vector<Style> styles_;
  bool counts_from_1904_ = false;
};

}  // namespace tarn
