#include "formats/json/json_records.h"

#include <set>

#include "core/json_members.h"
#include "formats/inference/declared_types.h"
#include "formats/inference/parsed_column.h"

namespace tarn {

JsonRecords::JsonRecords(JsonPacker pack, std::span<const std::string> known,
                         DeclaredTypeOf declared)
    : pack_(std::move(pack)), declared_(std::move(declared)) {
  for (const std::string& name : known) ColumnOf(name);
}

bool JsonRecords::Add(std::string_view text, int64_t line) {
  bytes_ += std::ssize(text);
  std::span<const JsonMember> members;
  std::string packed;
  JsonMember whole{.name = kPackedColumn, .spelling = Spelling::kPlain};
  try {
    members = parser_.Parse(text);
    if (pack_) {
      packed = pack_(members);
      whole.text = packed;
      members = {&whole, 1};
    }
    Match(members);
    if (declared_) RequireFit(members);
  } catch (const Error& error) {
    AddReject(
        {.line = line, .reason = error.what(), .hint = error.hint(), .text = ValidText(text)});
    return false;
  }
  int64_t row = records_.size();
  for (size_t i = 0; i < members.size(); ++i) {
    Column& column = *matched_[i];
    const JsonMember& member = members[i];
    if (!std::exchange(column.in_batch, true)) in_batch_.push_back(&column);
    if (column.texts.size() < row) column.texts.AppendNulls(row - column.texts.size());
    if (member.is_null()) {
      column.texts.AppendNull();
      continue;
    }
    if (member.spelling == Spelling::kPlain) {
      column.texts.Append(member.text);
    } else {
      column.texts.AppendPadded(member.text);
    }
    if (column.spelling != member.spelling)
      column.spelling = column.spelling ? Spelling::kPlain : member.spelling;
  }
  records_.lines.push_back(line);
  return true;
}

void JsonRecords::RequireFit(std::span<const JsonMember> members) const {
  for (const auto& [member, column] : std::views::zip(members, matched_)) {
    if (!column->declared || member.is_null() || Fits(member.text, *column->declared)) continue;
    Reject reject = Misfit(column->name, *column->declared);
    throw Error(ErrorKind::kInvalidInput, reject.reason, reject.hint);
  }
}

// Finds or adds the column of each member. If it throws, it first removes the columns that it
// added.
void JsonRecords::Match(std::span<const JsonMember> members) {
  size_t before = columns_.size();
  bool repeats = false;
  ++objects_;
  matched_.resize(members.size());
  for (size_t i = 0; i < members.size(); ++i) {
    Column*& column = matched_[i];
    if (!column || column->name != members[i].name) column = &ColumnOf(members[i].name);
    repeats |= std::exchange(column->last_object, objects_) == objects_;
  }
  if (twins_.size() < columns_.size()) {
    for (Column* column : matched_)
      column->twins->have_met |= std::exchange(column->twins->last_object, objects_) == objects_;
  }
  if (!repeats && columns_.size() <= std::max(before, kMostColumns)) return;
  matched_.clear();
  for (; columns_.size() > before; columns_.pop_back()) {
    const Column& column = columns_.back();
    if (column.twins.use_count() == 2) twins_.erase(FoldedName(column.name));
    by_name_.erase(column.name);
  }
  Demand(!repeats, "it has the same key twice");
  throw Error(
      ErrorKind::kInvalidInput,
      std::format("its keys would make more than {} columns, which is the limit", kMostColumns),
      "Set `packed` to keep each object in one column.");
}

JsonRecords::Column& JsonRecords::ColumnOf(std::string_view name) {
  if (auto found = by_name_.find(name); found != by_name_.end()) return *found->second;
  Column& column = columns_.emplace_back();
  column.name = name;
  column.twins = twins_.try_emplace(FoldedName(name), std::make_shared<Twins>()).first->second;
  if (declared_) column.declared = declared_(column.name);
  by_name_.emplace(column.name, &column);
  return column;
}

bool JsonRecords::full() const {
  int64_t rows = records_.size() + std::ssize(records_.rejects);
  return bytes_ >= kBatchBytes || rows >= kRowGroupRows ||
         rows * std::ssize(in_batch_) >= kBatchCells;
}

Records JsonRecords::Take() {
  for (Column* column : std::exchange(in_batch_, {})) {
    column->texts.AppendNulls(records_.size() - column->texts.size());
    RawColumn& raw = records_.columns.emplace_back(column->name);
    raw.values = column->texts.Finish();
    raw.spelling = std::exchange(column->spelling, std::nullopt).value_or(Spelling::kPlain);
    raw.has_twin = column->twins->have_met;
    column->in_batch = false;
  }
  bytes_ = 0;
  ParseColumns(records_);
  return std::exchange(records_, {});
}

void JsonRecords::Expect(double factor) {
  for (Column* column : in_batch_) column->texts.Expect(factor);
}

bool JsonRecords::TryAdopt(const Records& batch) {
  if (twins_.size() < columns_.size()) return false;
  std::set<std::string> added;
  for (const RawColumn& column : batch.columns) {
    if (column.has_twin) return false;
    if (by_name_.contains(column.name)) continue;
    std::string folded = FoldedName(column.name);
    if (twins_.contains(folded) || !added.insert(folded).second) return false;
  }
  if (columns_.size() + added.size() > kMostColumns) return false;
  for (const RawColumn& column : batch.columns) ColumnOf(column.name);
  return true;
}

}  // namespace tarn
