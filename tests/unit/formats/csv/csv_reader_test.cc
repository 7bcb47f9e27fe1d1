#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "core/joined_names.h"
#include "core/text.h"
#include "formats/csv/csv_splitter.h"
#include "formats/header/header.h"
#include "formats/readers.h"

namespace tarn {
namespace {

using CsvSettings = std::map<std::string, std::string>;

struct CsvOutcome {
  std::string table;  // `a|b / 1|~`, with ~ for null. Or the first error, after `error: `.
  std::vector<std::string> warnings;
  std::vector<int64_t> lines;
};

CsvOutcome ReadCsvText(const std::string& text, const CsvSettings& settings = {}) {
  ReadOptions options;
  for (const ReadSetting& setting : ReadSettings()) {
    if (settings.contains(setting.key)) setting.set(settings.at(setting.key), options);
  }
  std::string_view rest = text;
  auto read = [&](std::span<char> into) {
    size_t count = rest.copy(into.data(), into.size());
    rest.remove_prefix(count);
    return count;
  };
  CsvOutcome outcome;
  std::vector<std::string> rows;
  auto take = [&](const Records& records) {
    if (!records.rejects.empty()) throw records.Describe(records.rejects.front());
    std::ranges::copy(records.warnings, std::back_inserter(outcome.warnings));
    std::ranges::copy(records.lines, std::back_inserter(outcome.lines));
    for (int64_t row = rows.empty() ? -1 : 0; row < records.size(); ++row) {
      std::vector<std::string> cells;
      for (const RawColumn& column : records.columns) {
        const auto& texts = As<arrow::StringArray>(*column.values);
        if (row < 0) {
          cells.push_back(WithPlainSpaces(column.name));
        } else {
          cells.push_back(texts.IsNull(row) ? "~" : texts.GetString(row));
        }
      }
      rows.push_back(Join(cells, "|"));
    }
  };
  try {
    TextInput input(read, "");
    ReadCsv(input, options, take);
    outcome.table = Join(rows, " / ");
  } catch (const Error& error) {
    outcome.table = std::format("error: {} {}", error.what(), error.hint());
  }
  return outcome;
}

void ExpectCsv(const std::string& text, const std::string& table,
               const CsvSettings& settings = {}) {
  EXPECT_EQ(ReadCsvText(text, settings).table, table) << text;
}

void ExpectCsvError(const std::string& text, const std::string& cause,
                    const CsvSettings& settings = {}) {
  EXPECT_THAT(ReadCsvText(text, settings).table,
              testing::AllOf(testing::StartsWith("error: "), testing::HasSubstr(cause)))
      << text;
}

RC_GTEST_PROP(CsvSplitter, GivesBackWhatWasQuotedAndWaitsForTheWholeRow, (bool escapes)) {
  auto cell = rc::gen::container<std::string>(rc::gen::elementOf(std::string("a ,\"\\\r\n")));
  auto cells = *rc::gen::nonEmpty(rc::gen::container<std::vector<std::string>>(cell));
  std::string text;
  for (const std::string& value : cells) {
    text += '"';
    for (char c : value) {
      if (c == '"' || (escapes && c == '\\')) text += escapes ? '\\' : '"';
      text += c;
    }
    text += "\",";
  }
  text.back() = '\n';
  CsvSplitter splitter({.escape = escapes ? '\\' : kNoCharacter});
  RC_ASSERT(!splitter.Split(WholeLines(text.substr(0, *rc::gen::inRange<size_t>(0, text.size())))));
  const CsvRow* row = splitter.Split(text);
  RC_ASSERT(row->bytes == text.size());
  RC_ASSERT(row->lines == CountLineBreaks(text));
  RC_ASSERT(std::ranges::equal(row->fields, cells, {}, &CsvField::text));
}

RC_GTEST_PROP(CsvReader, HasNoInternalErrorOnAnyText, (bool escapes)) {
  auto piece = rc::gen::elementOf(std::vector<std::string>{",", ",", ",", ",", "\n", "\n", "\n",
                                                           "\r", ";", "\"", "\\", " ", "# ", "1",
                                                           "2024", "id", "x", "a:", "Response"});
  std::string text = Join(*rc::gen::container<std::vector<std::string>>(piece), "");
  CsvOutcome outcome = ReadCsvText(text, {{"escape", escapes ? "\\" : "none"}});
  RC_ASSERT(std::ranges::is_sorted(outcome.lines));
  RC_ASSERT(!outcome.table.starts_with("error: ") || outcome.table.contains("line") ||
            outcome.table.contains("delimiter"));
}

TEST(CsvSplitter, FindsTheEndOfAFieldOfAnyLength) {
  CsvSplitter splitter({.escape = '\\'});
  for (size_t size = 0; size < 140; ++size) {
    std::string value = std::string(size, '\xe9') + '\0';
    std::string text = std::format("{0},\"{0}\"\"{0}\",{0}\\,{0}\r\n", value);
    const CsvRow& row = *splitter.Split(text);
    EXPECT_EQ(row.bytes, text.size());
    std::vector expected = {value, std::format("{0}\"{0}", value), std::format("{0},{0}", value)};
    EXPECT_TRUE(std::ranges::equal(row.fields, expected, {}, &CsvField::text)) << size;
  }
}

TEST(CsvQuotes, AreKeptWhereTheyEncloseNoValue) {
  ExpectCsv("id,a\n1,5\" pipe\n2,\"Big\" Joe\n", "id|a / 1|5\" pipe / 2|\"Big\" Joe");
  ExpectCsv("id,a\n1,\"C:\\\"\n2,\"\"\"x\"\"\"\n", "id|a / 1|C:\\ / 2|\"x\"");
}

TEST(CsvQuotes, MayHaveSpacesAroundThem) {
  ExpectCsv("id,a,b\n1, \"x, y\" ,\" z\"\n", "id|a|b / 1|x, y| z");
  ExpectCsv("\"id\", \"a, b\"\n1, \"x \"\"y\"\"\nz\"\n2, w\n", "id|a, b / 1|x \"y\"\nz / 2|w");
}

TEST(CsvQuotes, OutOfPlaceNameTheOptions) {
  for (const char* value : {R"("a \"b\" c")", R"("\"b\"")", R"("a \"b\", c")", R"("5\"")",
                            R"("a "b" c")", R"("5\" pipe")"}) {
    ExpectCsvError(std::format("id,a\n1,{}\n2,\"x\"\n", value), "--escape");
    ExpectCsvError(std::format("id,a\n1,{}\n2,x\n", value), "--escape");
  }
  ExpectCsvError("id,\"a \"b\" c\"\n1,x\n", "line 1");
}

TEST(CsvQuotes, FollowTheOptions) {
  ExpectCsv("id,a\n1,\"x\\\"\\\\\"\n2,y\\,z\n3,C:\\temp\n4,p\\\r\nq\n",
            "id|a / 1|x\"\\ / 2|y,z / 3|C:\\temp / 4|p\r\nq", {{"escape", "\\"}});
  ExpectCsv("id,a\n1,\"x\"\"y\"\n", "id|a / 1|x\"y", {{"escape", "\""}});
  ExpectCsv("id,a\n1,'x,''y'\n", "id|a / 1|x,'y", {{"quote", "'"}});
  ExpectCsv("id,a\n1,\"x\n2,\"y\"\n", "id|a / 1|\"x / 2|\"y\"", {{"quote", "none"}});
  ExpectCsvError("a;b\n", "must differ", {{"quote", ";"}, {"delimiter", ";"}});
}

TEST(CsvQuotes, NeverSwallowRowsInSilence) {
  ExpectCsvError("k\ta\nx\t\"open\ny\t5\"\n", "--quote");
  ExpectCsvError("k\ta\tb\nx\t\"open\tp\ny\tq\t5\"\n", "--quote");
  ExpectCsvError("k\ta\tb\nx\t\"open\t5\"\n", "--quote");
  ExpectCsvError("id,a\n1,\"open\n2,5\"\n", "--quote");
  ExpectCsvError("k,a\nx,\"open\ny,plain\nz,5\"\n", "--quote");
  ExpectCsvError("id,a,b\n\"1,x,y\"\n", "--quote");
  ExpectCsv("id,a\n1,\"open\n2,5\"\n", "id|a / 1|open\n2,5", {{"quote", "\""}});
  ExpectCsv("id,a\n1,\"1 High St\nLeeds, UK\"\n", "id|a / 1|1 High St\nLeeds, UK");
  ExpectCsv("id\ta\n1\t\"x\ny\"\n", "id|a / 1|x\ny");
}

TEST(CsvDelimiter, IsTheOneThatFits) {
  ExpectCsv("a;b\n1,5;2\n2,5;3\n", "a|b / 1,5|2 / 2,5|3");
  ExpectCsv("Sales, 2024\n\na;b\n1;2\n", "a|b / 1|2");
  ExpectCsv("\"a\";\"b, c\"\n\"x\";\"y\"\n", "a|b, c / x|y");
  ExpectCsv("sep=;\na,b;c\nx,y;z\n", "a,b|c / x,y|z");
  ExpectCsv("amount\n1,5\n2,5\n", "amount / 1,5 / 2,5");
  ExpectCsv("name\nLee, Ann\nBob\n", "name / Lee, Ann / Bob");
  ExpectCsvError("name\nLee, Ann\nRay, Bob\n", "--delimiter");
  ExpectCsv("name\nLee, Ann\nRay, Bob\n", "name / Lee, Ann / Ray, Bob", {{"delimiter", "none"}});
}

TEST(CsvDelimiter, IsAskedForIfTwoFitWhateverColumnsTheyMake) {
  std::string prices = "Name, Vorname;Preis, EUR\nMeier, Hans;3,50\nKim, Lee;4,20\n";
  ExpectCsvError(prices, "delimiter is ambiguous");
  ExpectCsv(prices, "Name, Vorname|Preis, EUR / Meier, Hans|3,50 / Kim, Lee|4,20",
            {{"delimiter", ";"}});
  ExpectCsvError("id;name;price, EUR\n1;x;3,5\n", "delimiter is ambiguous");
  ExpectCsv("id;price, EUR\n1;3,5\n2;4\n", "id|price, EUR / 1|3,5 / 2|4");
  ExpectCsv("id;\"a, b, c\"\n1;\"x, y, z\"\n", "id|a, b, c / 1|x, y, z");
}

TEST(CsvRows, WithATrailingDelimiterOfTheirOwnMayBeShifted) {
  for (const char* rows :
       {"Ann,1,200,\n", "Bob,5,x\nAnn,1,200,\n", "Bob,5,7\nAnn,$1,200.50,\n",
        "Ann,1,200,\nBob,2,300,\nCy,950,\n", "Bob,5,\nAnn,3,5,\n", "Bob,5,7\nLee, Ann,5,\n"})
    ExpectCsvError(std::format("name,amount,note\n{}", rows), "may have shifted");
  ExpectCsvError("name,amount,a,b\nBob,5,,\nAnn,1,200,,\n", "may have shifted");
  ExpectCsv("name,a,b\nAnn,1,200,\nBob,2,300,\n", "name|a|b / Ann|1|200 / Bob|2|300");
  ExpectCsv("name,a,b\nAnn,1,20,\nBob,2,30\n", "name|a|b / Ann|1|20 / Bob|2|30");
  ExpectCsv("name;a;b\nAnn;1;200;\nBob;2;30\n", "name|a|b / Ann|1|200 / Bob|2|30");
}

TEST(CsvDelimiter, OfTsvIsTabUnlessThereIsNone) {
  CsvSettings tsv = {{"file_format", "tsv"}};
  ExpectCsv("a,b,c\td\nx,y,z\tw\n", "a,b,c|d / x,y,z|w", tsv);
  ExpectCsv("id;a\n1;x\n", "id|a / 1|x", tsv);
  ExpectCsv("name\nLee, Ann\nRay, Bob\n", "name / Lee, Ann / Ray, Bob", tsv);
  ExpectCsvError("Last, first\nLee, Ann\n", "--delimiter", tsv);
}

TEST(CsvRows, MayBeRagged) {
  ExpectCsv("id,a\n1,x,\n2,y\n3,z,, \n", "id|a / 1|x / 2|y / 3|z");
  ExpectCsv("id,a,\n1,x, \n", "id|a / 1|x");
  ExpectCsv("id,a,\n1,x,\n2,y", "id|a / 1|x / 2|y");
  ExpectCsv("id,a,b,c\n1,x\n2,y\n3\n", "id|a|b|c / 1|x|~|~ / 2|y|~|~ / 3|~|~|~");
  ExpectCsv("1,x\n2,y,z\n", "column_1|column_2|column_3 / 1|x|~ / 2|y|z", {{"header", "false"}});
  EXPECT_THAT(ReadCsvText("id,a\n1,x\n2\n3\n").warnings,
              testing::ElementsAre(testing::StartsWith("line 3: it has fewer values")));
}

TEST(CsvRows, AreRefusedIfValuesMayBeLostOrMisplaced) {
  ExpectCsvError("id,a\n1,x\n2,y,z\n", "line 3: it has 3 values for 2 columns");
  ExpectCsvError("id,a,b\n1,x,y\n2,x", "cut off");
  ExpectCsvError("p,q\nx,1,2\ny,3,4\n", "which columns it leaves unnamed");
  ExpectCsvError("id,name,note\n1,Bob,\n2,Lee, Ann,\n3,Cy,x\n", "line 3: it has 4 values");
  ExpectCsvError("id,name,email\n1,Bob,b@x\n2,Ann\nLee,a@x\n", "rest of the row above");
}

TEST(CsvRows, ThatReadLikeNotesAreNotCompleted) {
  for (const char* note :
       {"Source: census, 2021", "-----", "(2 rows)", "Sums may not match due to rounding"})
    ExpectCsvError(std::format("town,a,b\nYork,1,2\n{}\n", note), "line 3: it has");
  ExpectCsv("town,a,b\nYork,1,2\nLeeds\n", "town|a|b / York|1|2 / Leeds|~|~");
  ExpectCsv("subject,a\nRe: x,1\nRe: y\n", "subject|a / Re: x|1 / Re: y|~");
}

TEST(CsvText, ThatIsCompressedSaysSo) {
  ExpectCsvError("\x1f\x8b\x08\n", "Add .gz");
  ExpectCsvError("PK\x03\x04\n", ".xlsx");
}

TEST(CsvRows, ThatAreCommentsAreSkippedWithAWarning) {
  CsvOutcome outcome = ReadCsvText("id,a\n1,x\n# checked\n2,y\n#end");
  EXPECT_EQ(outcome.table, "id|a / 1|x / 2|y");
  EXPECT_THAT(outcome.warnings, testing::ElementsAre(testing::HasSubstr("line 3")));
  ExpectCsv("order,qty\n#1,2\n#2\n", "order|qty / #1|2 / #2|~");
}

TEST(CsvRows, ThatRepeatTheHeaderAreSkippedWithAWarning) {
  CsvOutcome outcome = ReadCsvText("id,a\n1,x\nid,a\n2,y\n");
  EXPECT_EQ(outcome.table, "id|a / 1|x / 2|y");
  EXPECT_THAT(outcome.warnings, testing::ElementsAre(testing::StartsWith("line 3: it repeats")));
  ExpectCsv("A,B\nB,A\nA,B\n", "A|B / B|A / A|B");
  ExpectCsv("id,a\n1,x\n\ufeff\"ID\",\"A\"\n2,y\n", "id|a / 1|x / 2|y");
}

TEST(CsvRows, OfTotalsLoadWithAWarning) {
  CsvOutcome outcome = ReadCsvText("part,qty\nbolt,4\nTotal,4\n");
  EXPECT_EQ(outcome.table, "part|qty / bolt|4 / Total|4");
  EXPECT_THAT(outcome.warnings, testing::ElementsAre(testing::StartsWith("line 3: it looks like")));
}

TEST(CsvRows, KeepTheirLinesAcrossBlocks) {
  std::string row = "1,\"" + std::string(1000, 'x') + "\r\ny\"\r\n";
  std::string text = "id,a\r\n";
  while (std::ssize(text) < kBatchBytes + 10'000) text += row;
  std::vector<int64_t> lines = ReadCsvText(text).lines;
  ASSERT_EQ(lines.size(), text.size() / row.size());
  EXPECT_EQ(lines.back(), 2 * std::ssize(lines));
}

TEST(CsvHeader, IsFoundUnderTitlesLabelsAndComments) {
  std::string comments;
  for (int i = 0; i < 80; ++i) comments += "# a, b\n";
  for (const char* above : {"Stock\n", "Stock,,\n", ",Stock,\n", "Stock,,\n2024-01-31,,\n,,\n",
                            "# one\n# two, three\n", "# a, b, c\n", "Account:,Acme\n",
                            "Account,Acme,\nYear,2024,\n,,\n", "Account,Acme\nYear,2024\n",
                            "From:,2024-01-01,x\n", "Stock\n\nAccount,Acme\n\n", comments.c_str()})
    ExpectCsv(std::format("{}part,qty,price\nbolt,4,1.5\n", above), "part|qty|price / bolt|4|1.5");
  for (const char* above : {"Staff\n\n", "Staff,\n,\n", "List of all staff,\n", "Account:,Acme\n",
                            "# Exported: Jan 3, 2024\n", "# staff\n"})
    ExpectCsv(std::format("{}who,where\nAnn,Leeds\n", above), "who|where / Ann|Leeds");
  ExpectCsv("Staff,,\nName,City,Role\nAnn,Leeds,Cook\n", "Name|City|Role / Ann|Leeds|Cook");
  ExpectCsv("Staff,\nwho,where\nAnn,Leeds\nBob,York\n", "who|where / Ann|Leeds / Bob|York");
  ExpectCsv("# staff\nname\nAnn\n", "name / Ann");
  ExpectCsv("GDP,,\nLand,2022,2023\nFR,1.5,2\n", "Land|2022|2023 / FR|1.5|2");
}

TEST(CsvHeader, MayLookLikeANote) {
  ExpectCsv("#,name\n1,Ann\n", "#|name / 1|Ann");
  ExpectCsv("# id,who\n1,Ann\n", "# id|who / 1|Ann");
  ExpectCsv("# note\n#from,to\nx,y\nz,w\n", "#from|to / x|y / z|w");
  ExpectCsv("Name:,Age:\nAnn,5\n", "Name:|Age: / Ann|5");
  ExpectCsv(",a\nx,y\n", "column_1|a / x|y");
}

TEST(CsvHeader, MayNameFewColumns) {
  for (const CsvSettings& settings : {CsvSettings(), CsvSettings{{"header", "true"}}}) {
    ExpectCsv("who,,\nAnn,Leeds,x\nBob,York,y\n",
              "who|column_2|column_3 / Ann|Leeds|x / Bob|York|y", settings);
    ExpectCsv("who,\nAnn,5\nBob,6\n", "who|column_2 / Ann|5 / Bob|6", settings);
    ExpectCsv("a,b,,\nAnn,Leeds,x,p\nBob,York,y,q\n",
              "a|b|column_3|column_4 / Ann|Leeds|x|p / Bob|York|y|q", settings);
    ExpectCsv("Staff\n\nname,,\nAnn,Leeds,x\n", "name|column_2|column_3 / Ann|Leeds|x", settings);
    ExpectCsv("name,,\nAnn,n/a,x\nBob,5,y\n", "name|column_2|column_3 / Ann|n/a|x / Bob|5|y",
              settings);
  }
}

TEST(CsvHeader, InDoubtNamesTheOption) {
  ExpectCsvError("Our staff,,\nAnn,Leeds,x\nBob,York,y\n", "(--skip-lines) to 0 or 1");
  ExpectCsvError("Account,Acme\nPeriod,May\n\npart,qty\nbolt,4\n", "line 1 or line 4");
  ExpectCsvError("a,b\n1,2\n3,4\n\nx,y,z\n1,2,3\n", "line 1 or line 5");
  ExpectCsvError("name,city\nAnn,Leeds\n\nx,y,z\n1,2,3\n", "line 1 or line 4");
  ExpectCsvError("item,qty\nbolt,4\n\nitem,price\nbolt,1.5\n", "line 1 or line 4");
  ExpectCsvError("who,,\nAnn,Leeds,soon\nBob,York,5\n", "line 1 or line 2");
  ExpectCsvError("a,b\nx,y\n\np,q,r\n", "line 4: it has 3 values");
  ExpectCsv("Our staff,,\nAnn,Leeds,x\n", "Ann|Leeds|x", {{"skip_lines", "1"}});
}

TEST(CsvHeader, MayHaveSeveralRows) {
  ExpectCsv("id,Score,\n,math,art\n1,5,6\n", "id|Score math|Score art / 1|5|6");
  ExpectCsv(",Q1,,Q2,\nshop,in,out,in,out\nx,1,2,3,4\n",
            "shop|Q1 in|Q1 out|Q2 in|Q2 out / x|1|2|3|4");
  ExpectCsv("Why?,,Who?\nResponse,Other,Response\nx,y,z\n",
            "Why? Response|Why? Other|Who? Response / x|y|z");
  ExpectCsv("id,Why?\n,Response\n7,x\n", "id|Why? Response / 7|x");
  std::string groups = "Part,,Size,\nid,name,w,h\n1,x,2,3\n";
  ExpectCsvError(groups, "--header-rows");
  ExpectCsv(groups, "Part id|Part name|Size w|Size h / 1|x|2|3", {{"header_rows", "2"}});
  ExpectCsvError("Who,,Values\nfirst,team,score\nAnn,red,1\nBob,blue,2\n", "--header-rows");
  ExpectCsvError("Who,Values\nname,score\nAnn,1\n", "--header-rows");
  ExpectCsvError("Who,,Where\nname,team,city\nAnn,red,York\n", "--header-rows");
  ExpectCsvError("A,x,x\nB,p,q\n0,1,2\n1,4,5\n", "--header-rows");
  std::string units = "part,mass\n,kg\nbolt,4\n";
  ExpectCsvError(units, "--header-rows");
  ExpectCsvError("part,qty\n,-\nbolt,4\n", "--header-rows");
  ExpectCsv(units, "part|mass kg / bolt|4", {{"header_rows", "2"}});
  ExpectCsv(units, "part|mass / ~|kg / bolt|4", {{"skip_lines", "0"}});
  ExpectCsv("name,,age\nAnn,Lee,absent\nBob,Ray,5\n",
            "name|column_2|age / Ann|Lee|absent / Bob|Ray|5");
}

TEST(CsvHeader, MayHavePeriodsAndCounts) {
  for (const char* text :
       {"Land,2023,2022\nFR,1,2\n", "x,2000,2010,2015\nFR,1,2,3\n", "state,2022\nOhio,1.5\n",
        "2022,2023\n1.5,2\n", "x,2024-01-01,2024-02-01\nFR,1,2\n", "x,0,1,2,3,4\nFR,7,1,5,1,1\n",
        ",0,1,2\n0,5,3,9\n", "x,0-4,5-9\nFR,1,2\n", "x,7,12\nFR,true,false\n", "id,10,25\n1,5,6\n",
        "country,2022,2023\n"})
    EXPECT_THAT(ReadCsvText(text).table, testing::Not(testing::StartsWith("error"))) << text;
}

TEST(CsvHeader, IsNeverARowOfValues) {
  for (const char* text :
       {"1,2,3\n4,5,6\n", "Ann,1990,1991\nBob,1985,1999\n", "rent,2000\ngas,40\n",
        "1,NA,3\n2,5,6\n", "1,Ann,pending\n2,Bob,5\n", "Ann,01234\nBob,02345\n",
        "Ann,5%\nBob,7.5%\n", "Ann,2024-01-01\nBob,2024-01-02\n", "2,x\n"})
    ExpectCsvError(text, "--header");
}

TEST(CsvHeader, IsKnownToBeMissingOnlyIfTheFirstRowCannotBeNames) {
  for (const char* text :
       {"5.1,3.5,4.4\n4.9,3,1.4\n", "30,1,1\n35,3,2\n", "7,red\n4,red\n", "1,Ann\n2,Bob\n3,Cy\n",
        "Ann,2024-01-01\nBob,2024-01-02\n", "Ann;x;1,5\nBob;y;2,5\n"})
    ExpectCsvError(text, "there is no header");
  for (const char* text :
       {"400.5,401,401.5\n0.2,0.1,0.4\n", "Store,104,17,52\nLeeds,5,3,9\n", "name,0.5\nAnn,1.5\n",
        ",0.5,0.1,0.9\nx,1.5,2,3\n", "1,2\n3,4\n", "# x y z\n5.1,3.5,4.4\n4.9,3,1.4\n"})
    ExpectCsvError(text, "may be data and not the header");
}

TEST(SheetHeader, MayHaveNumbersTypedAsText) {
  std::vector<SampleRow> rows = {{.line = 1, .cells = {"x", "7"}, .is_text = {true, true}},
                                 {.line = 2, .cells = {"y", "5"}, .is_text = {true, false}}};
  EXPECT_EQ(ClassifyFirstRow(rows).role, RowRole::kNames);
  rows[0].is_text[1] = false;
  EXPECT_EQ(ClassifyFirstRow(rows).role, RowRole::kData);
}

TEST(SheetHeader, IsFoundUnderAMergedTitle) {
  std::vector<SampleRow> rows = {{.line = 1, .cells = {"Stock", "Stock"}, .is_text = {true, true}},
                                 {.line = 2, .cells = {"part", "qty"}, .is_text = {true, true}},
                                 {.line = 3, .cells = {"bolt", "4"}, .is_text = {true, false}}};
  EXPECT_EQ(FindTable(rows, ReadOptions()), 1);
  EXPECT_THAT(rows[1].cells, testing::ElementsAre("part", "qty"));
}

}  // namespace
}  // namespace tarn
