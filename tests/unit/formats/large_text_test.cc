// Files of several chunks, which are parsed side by side.
#include <gtest/gtest.h>

#include <format>
#include <set>

#include "formats/readers.h"

namespace tarn {
namespace {

constexpr auto kTextWindowBytes = static_cast<size_t>(kBatchBytes);

struct LargeOutcome {
  std::vector<std::string> rows;  // `line:first value`, or `line!reason` for a reject.
  std::vector<std::string> warnings;
  std::set<std::string> twins;
  std::string error;
};

LargeOutcome ReadLargeText(std::string_view rest, FileFormat format) {
  LargeOutcome outcome;
  auto take = [&](const Records& records) {
    for (auto [row, line] : std::views::enumerate(records.lines)) {
      const auto& texts = As<arrow::StringArray>(*records.columns.front().values);
      outcome.rows.push_back(std::format("{}:{}", line, texts.GetView(row)));
    }
    for (const Reject& reject : records.rejects)
      outcome.rows.push_back(std::format("{}!{}", reject.line, reject.reason));
    for (const RawColumn& column : records.columns) {
      if (column.has_twin) outcome.twins.insert(column.name);
    }
    std::ranges::copy(records.warnings, std::back_inserter(outcome.warnings));
  };
  try {
    auto read = [&](std::span<char> into) {
      size_t count = rest.copy(into.data(), into.size());
      rest.remove_prefix(count);
      return count;
    };
    TextInput input(read, "");
    if (format == FileFormat::kJson) {
      ReadJson(input, nullptr, take);
    } else {
      ReadCsv(input, {.delimiter = ',', .quote = '"'}, take);
    }
  } catch (const Error& error) {
    outcome.error = error.what();
  }
  return outcome;
}

// Builds a file, and the rows that it should give.
struct LargeText {
  std::string text;
  int64_t line = 1;
  std::vector<std::string> rows;

  void Add(const std::string& row, const std::string& outcome = "") {
    if (!outcome.empty()) rows.push_back(std::to_string(line) + outcome);
    text += row + "\n";
    line += 1 + std::ranges::count(row, '\n');
  }

  // Adds rows like `before`, a number, padding and `after`, until the text has exactly `size`.
  void FillTo(size_t size, const std::string& before, const std::string& after) {
    while (text.size() < size) {
      std::string row = before + std::to_string(line) + after.substr(0, after.find('*'));
      std::string end = after.substr(after.find('*') + 1);
      size_t left = size - text.size() - row.size() - end.size() - 1;
      Add(row.append(left < 4000 ? left : 2000, 'x').append(end), std::format(":{}", line));
    }
  }
};

TEST(LargeCsv, FindsItsRowsWhereverAChunkEnds) {
  // The longest value is too long for the reader to guess that the chunk ends within it.
  for (size_t lines : {1, 30, 30'000}) {
    std::string value;
    for (size_t i = 0; i < lines; ++i) value += "7,\"\"a\"\",b\n";
    LargeText file;
    file.Add("id,note,more");
    for (size_t end : {kTextWindowBytes, 2 * kTextWindowBytes}) {
      file.FillTo(end - (value.size() / 2), "", ",*,y");
      file.Add("5,\"" + value + "\",y", ":5");
    }
    file.Add("6,x,y", ":6");
    LargeOutcome outcome = ReadLargeText(file.text, FileFormat::kCsv);
    EXPECT_EQ(outcome.error, "");
    EXPECT_EQ(outcome.rows, file.rows) << lines;
  }
}

TEST(LargeCsv, JudgesARowByTheLastOfTheChunkBefore) {
  LargeText file;
  file.Add("id,note,more");
  file.FillTo(kTextWindowBytes - 8, "", ",*,y");
  int64_t short_line = file.line;
  file.Add("5,x", ":5");
  file.Add("# c");
  file.Add("rest,y",
           "!it has 2 values for 3 columns, and may be a note or the rest of the row above");
  LargeOutcome outcome = ReadLargeText(file.text, FileFormat::kCsv);
  EXPECT_EQ(outcome.rows, file.rows);
  ASSERT_EQ(outcome.warnings.size(), 2);
  EXPECT_TRUE(outcome.warnings[0].starts_with(std::format("line {}: it has fewer", short_line)));
}

TEST(LargeCsv, GivesTheRowsAboveAQuoteThatIsNotClosed) {
  LargeText file;
  file.Add("id,note,more");
  file.FillTo(kTextWindowBytes + 9000, "", ",*,y");
  std::vector<std::string> above = file.rows;
  int64_t line = file.line;
  file.Add("5,\"x,y");
  file.FillTo(3 * kTextWindowBytes, "", ",*,y");
  LargeOutcome outcome = ReadLargeText(file.text, FileFormat::kCsv);
  EXPECT_EQ(outcome.rows, above);
  EXPECT_EQ(outcome.error, std::format("line {}: a quote is not closed", line));
  file.FillTo(6 * kTextWindowBytes, "", ",*,y");
  EXPECT_EQ(ReadLargeText(file.text, FileFormat::kCsv).error, RecordTooLong("line", line).what());
}

TEST(LargeJson, RemembersTheKeysOfEarlierChunks) {
  auto keys = [](char letter) {
    std::string object = R"({"id":0)";
    for (int i = 0; i < 1500; ++i) object += std::format(R"(,"{}{}":1)", letter, i);
    return object + "}";
  };
  LargeText file;
  file.Add(keys('a'), ":0");
  file.FillTo(2 * kTextWindowBytes, R"({"id":)", R"(,"note":"*"})");
  file.Add(keys('b'), "!its keys would make more than 2000 columns, which is the limit");
  EXPECT_EQ(ReadLargeText(file.text, FileFormat::kJson).rows, file.rows);

  LargeText twins;
  twins.Add(R"({"id":0,"ab":1,"AB":1})", ":0");
  twins.FillTo(2 * kTextWindowBytes, R"({"id":)", R"(,"note":"*"})");
  twins.Add(R"({"id":0,"Ab":1})", ":0");
  LargeOutcome outcome = ReadLargeText(twins.text, FileFormat::kJson);
  EXPECT_EQ(outcome.rows, twins.rows);
  EXPECT_EQ(outcome.twins, (std::set<std::string>{"AB", "Ab", "ab"}));
}

}  // namespace
}  // namespace tarn
