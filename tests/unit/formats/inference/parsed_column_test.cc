#include "formats/inference/parsed_column.h"

#include <gtest/gtest.h>

#include <charconv>
#include <random>

#include "formats/inference/inference.h"
#include "formats/inference/plain_number.h"

namespace tarn {
namespace {

// Each list has texts that one column may mix. `~` is null, and each `#` becomes a random digit.
const std::vector<std::vector<std::string>>& ParsedFamilies() {
  static const std::vector<std::vector<std::string>> kFamilies = {
      {"0", "-0", "#", "1#", "-1#0", "9##", "900719925474099#", "-92233720368547758##", "~"},
      {"0", "9#0", "1.###", "-12#.##0", "0.###", "1###.###", "#.#", "#.##", ".###", "#.####", "~"},
      {"1.###", "12.##0", "9#", "0", "1.###e30#", "1#E#", "1e-#", "#.#e#", "1.################",
       "~"},
      {"2024-01-1#", "2024-0#-30", "2024-01-1# 1#:00:0#", "2024-01-10T1#:00", "~"},
      {"2024-01-1#T10:00:00Z", "2024-01-10 10:00:00.##+0#:00", "2024-01-1#", "~"},
      {"true", "false", "TRUE", "False", "~"},
      {"1,###", "1,#", "1.###.###", "0#/0#/2024", "2#/01/1#", "x", " 1", " ", "0#", "+1", "1"}};
  return kFamilies;
}

class RandomColumns {
 public:
  explicit RandomColumns(uint32_t seed) : random_(seed) {}

  size_t Below(size_t count) { return random_() % count; }

  std::string Fill(std::string pattern) {
    for (char& c : pattern) c = c == '#' ? static_cast<char>('0' + Below(10)) : c;
    return pattern;
  }

  // A few patterns of one family, so that some forms are absent and others repeat.
  Records Batch(size_t family, const RawColumn& like) {
    const std::vector<std::string>& all =
        ParsedFamilies()[Below(5) == 0 ? Below(ParsedFamilies().size()) : family];
    std::vector<std::string> patterns(1 + Below(3));
    for (std::string& pattern : patterns) pattern = all[Below(all.size())];
    Records records{.columns = {like}};
    arrow::StringBuilder texts;
    for (size_t rows = 1 + Below(12); rows > 0; --rows) {
      std::string text = Fill(patterns[Below(patterns.size())]);
      Check(text == "~" ? texts.AppendNull() : texts.Append(text));
      records.lines.push_back(++line_);
    }
    records.columns[0].values = Unwrap(texts.Finish());
    return records;
  }

 private:
  std::mt19937 random_;
  int64_t line_ = 0;
};

// All that a table could see of the batches: the doubt, or the evidence and the values.
std::string SurveyOutcome(std::vector<Records> batches, const ReadOptions& options) {
  Survey survey(options);
  std::string outcome;
  for (const Records& batch : batches) survey.Add(batch);
  for (Records& batch : batches) {
    if (std::optional<Error> doubt = survey.Annotate(batch)) return doubt->Describe();
    const RawColumn& column = batch.columns[0];
    Evidence all = column.known;
    all.Add(column.evidence);
    outcome += Json(column.evidence).dump() + Json(survey.Proofs()).dump();
    outcome += Convert(column, all.Type())->ToString();
    outcome += Convert(column, all.Type(), 1, batch.size() - 1)->ToString();
  }
  return outcome;
}

TEST(ParsedColumn, ChangesNothingThatASurveyFindsOrAConversionGives) {
  const std::vector<Evidence> known = {{},
                                       {},
                                       {},
                                       {.kinds = kSmallInteger, .traits = kVerbatimKey},
                                       {.kinds = kFraction, .traits = kDecimalComma},
                                       {.kinds = kFraction, .traits = kAssumedPoint},
                                       {.kinds = kTimestamp},
                                       {.kinds = kText}};
  int parsed = 0;
  for (uint32_t seed = 0; seed < 4000; ++seed) {
    RandomColumns random(seed);
    constexpr std::array kSpellings = {Spelling::kCell, Spelling::kCell, Spelling::kCell,
                                       Spelling::kLiteral, Spelling::kString};
    RawColumn like{.name = "v",
                   .spelling = kSpellings[random.Below(kSpellings.size())],
                   .known = known[random.Below(known.size())],
                   .is_key = random.Below(4) == 0};
    ReadOptions options;
    if (random.Below(6) == 0) options.decimal_comma = random.Below(2) == 0;
    size_t family = random.Below(ParsedFamilies().size());
    std::vector<Records> batches(1 + random.Below(3));
    for (Records& batch : batches) batch = random.Batch(family, like);
    batches[0].delimiter = random.Below(6) == 0 ? ';' : ',';
    std::string expected = SurveyOutcome(batches, options);
    for (Records& batch : batches) {
      batch.columns[0].parsed = ParseColumn(batch.columns[0]);
      parsed += batch.columns[0].parsed ? 1 : 0;
    }
    ASSERT_EQ(SurveyOutcome(batches, options), expected) << "seed " << seed;
  }
  EXPECT_GT(parsed, 2000);
}

TEST(ParsedColumn, NoLongerCountsOnceTheColumnHasChanged) {
  RawColumn column{.spelling = Spelling::kCell};
  column.values = Unwrap(arrow::MakeArrayFromScalar(arrow::StringScalar("7"), 2));
  column.parsed = ParseColumn(column);
  ASSERT_NE(ParsedOf(column), nullptr);
  RawColumn respelt = column;
  respelt.spelling = Spelling::kPlain;
  EXPECT_EQ(ParsedOf(respelt), nullptr);
  column.values = Unwrap(arrow::MakeArrayFromScalar(arrow::StringScalar("8"), 2));
  EXPECT_EQ(ParsedOf(column), nullptr);
}

TEST(PlainNumber, IsTheLibrarysDoubleIfThatHoldsAllItsDigits) {
  RandomColumns random(1);
  for (int i = 0; i < 30'000; ++i) {
    std::string whole = i % 3 == 0 ? "0" : "1" + std::string(random.Below(18), '#');
    std::string text = random.Fill((i % 2 == 0 ? "-" : "") + whole + "." +
                                   std::string(random.Below(4) * random.Below(4), '0') +
                                   std::string(1 + random.Below(18), '#'));
    double value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    Cell expected{.kind = kFraction, .hints = kSurelyNumber, .real = value};
    ASSERT_EQ(ReadPlainNumber(text), HoldsAllDigits(value, text) ? expected : Cell()) << text;
  }
}

}  // namespace
}  // namespace tarn
