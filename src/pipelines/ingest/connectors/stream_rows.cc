#include "pipelines/ingest/connectors/stream_rows.h"

#include <arrow/io/memory.h>
#include <arrow/util/base64.h>

#include <format>

#include "core/crypto.h"
#include "core/json_members.h"
#include "core/log.h"
#include "formats/inference/inference.h"
#include "pipelines/ingest/files/file_load.h"

namespace tarn::pipelines {
namespace {

using connectors::Verb;

ArrayPtr FromBase64(const arrow::StringArray& texts) {
  arrow::BinaryBuilder bytes;
  for (std::optional<std::string_view> text : texts)
    Check(text ? bytes.Append(Unwrap(arrow::Result<std::string>(arrow::util::base64_decode(*text))))
               : bytes.AppendNull());
  return Unwrap(bytes.Finish());
}

// Applies a declared type that could not be inferred from the column's text alone.
void ReadAs(const Evidence& type, RawColumn& column) {
  if (column.declared && column.declared->id() != arrow::Type::BINARY) return;
  if (type.kinds == kText) column.spelling = Spelling::kPlain;
  if (type.kinds != kBinary && type.kinds != kInt && type.kinds != kDecimal) return;
  arrow::Result<ArrayPtr> typed = type.kinds == kBinary
                                      ? FromBase64(As<arrow::StringArray>(*column.values))
                                      : Cast(column.values, type.Type());
  if (!typed.ok()) return;
  column.values = *typed;
  column.spelling = Spelling::kTyped;
}

void InferBeside(const std::map<std::string, Evidence>& types, Records& records) {
  auto type_of = [&](const RawColumn& column) {
    auto type = types.find(column.name);
    if (type == types.end()) {  // The table and the schema may spell the name differently.
      type = std::ranges::find(types, FoldedName(column.name),
                               [](const auto& entry) { return FoldedName(entry.first); });
      if (type != types.end() &&
          std::ranges::contains(records.columns, type->first, &RawColumn::name))
        return Evidence();
    }
    return type == types.end() ? Evidence() : type->second;
  };
  for (RawColumn& column : records.columns) ReadAs(type_of(column), column);
  Infer(records);
  // In a column that is declared with a time zone, a time without one is in UTC.
  for (RawColumn& column : records.columns) {
    if (type_of(column).kinds == kTimestampTz &&
        (column.evidence.kinds & ~(kDate | kTimestamp | kTimestampTz)) == 0)
      column.evidence.kinds = kTimestampTz;
  }
}

bool WouldConceal(Concealer& concealer, const RawColumn& column) {
  Treatment treatment = concealer.Column(column.name).treatment;
  if (treatment != Treatment::kKeep) return treatment != Treatment::kAlreadyHashed;
  return concealer.Conceal(column.name, column.values) != column.values;
}

}  // namespace

StreamRows::StreamRows(IngestSession& session, std::string source)
    : session_(session), source_(std::move(source)) {
  Demand(!source_.empty() && source_.size() <= kColumnNameBytes && source_ == MainSource(source_),
         "a table's name is empty, has over {} bytes or has {} in it", kColumnNameBytes,
         kRejectsSuffix);
}

void StreamRows::Declare(const connectors::Stream& stream) {
  Declaration now = session_.DeclarationOf(source_);
  now.key = stream.key.value_or(now.key);
  now.soft_deletes |= stream.soft_deletes;
  KeyByContent(now);
  // Rows that are still being parsed follow the old rules, so they go to the table first.
  if (now != session_.DeclarationOf(source_)) WriteRows();
  Shape(stream, now);
}

// Keys a table that has no key on a hash of each row. This applies only to a connector.py: Fivetran
// appends the keyless rows of a function, and so do Singer and Airbyte.
void StreamRows::KeyByContent(Declaration& now) {
  const ConnectionOptions& options = session_.options();
  const std::vector<std::string> key = {std::string(lake::kRowIdColumn)};
  if (!std::holds_alternative<connectors::PythonOptions>(
          SourceOf<connectors::Options>(options)->kind) ||
      !OptionsOf(options, source_).primary_key.empty() || (!now.key.empty() && now.key != key))
    return;
  const InferredTable& table = session_.Table(source_);
  if (table.rules().key.empty() && !table.mapping().columns.empty()) {
    if (std::exchange(has_warned_of_key_, true)) return;
    return LogWarning(std::format(
        "{0}: {1} was made with no key, so a row that is sent again is added again. To key it on "
        "{2}, run `tarn resync {0} --discard-history`",
        options.name, source_, key.front()));
  }
  now.key = key;
  types_[key.front()] = {.kinds = kText};
  // This secret is separate from the salt of hashed columns, which a project may change or share.
  // The journal encrypts it.
  std::string entry = "row_id_secret/" + source_;
  if (!session_.checkpoint().contains(entry)) session_.Note(entry, RandomHex(64));
  ids_.emplace(Secret(session_.checkpoint().at(entry)));
}

// Throws unless the change is a delete that gives every column. A partial row has a different hash,
// and would match nothing.
void StreamRows::RequireWholeRow(RowIds& ids, Verb verb, std::string_view object) {
  // Earlier rows may add columns, so they go to the table first.
  if (gathered_.changes.empty() || gathered_.changes.back().first == Verb::kUpsert) WriteRows();
  if (verb == Verb::kDelete && ids.HasAll(object, session_.Table(source_).DataColumns())) return;
  throw Error(ErrorKind::kInvalidInput,
              source_ +
                  ": it has no primary key, so no row can be updated, and a delete needs "
                  "every column of its row",
              "Give it a `primary_key` in `schema`.");
}

void StreamRows::Shape(const connectors::Stream& stream, const Declaration& now) try {
  TableRules rules = RulesOf(session_.options(), source_, now);
  for (const std::string& name : rules.key)
    Demand(!rules.policy.Blocks(name), "`block` names {}, which is its key. Hash it instead", name);
  if (!stream.cursor.empty() && rules.policy.Conceals(stream.cursor)) {
    throw Error(ErrorKind::kInvalidInput,
                std::format("its cursor {} is private, and would be stored", stream.cursor),
                "Give the table another `cursor`, or `method: full`.");
  }
  std::vector<RawColumn> columns;
  for (const auto& [name, type] : stream.columns) {
    if (rules.policy.Blocks(name)) continue;
    Evidence& known = types_[name];
    if (!rules.policy.Hashes(name)) known = type;
    columns.emplace_back(name).evidence = known;
  }
  if (stream.has_all_columns && !stream.columns.empty()) RequirePrivateColumns(stream);
  if (now != session_.DeclarationOf(source_)) session_.Declare(source_, now);
  InferredTable& table = session_.Table(source_);
  Concealer declared(rules.policy.names(), {});
  for (const std::string& name : std::views::keys(stream.columns)) declared.Column(name);
  table.rules().policy.NoteMatches(declared.matched());
  table.Widen(columns);
} catch (const Error& error) {
  if (error.retryable()) throw;
  throw error.Within(source_);
}

// Throws if a private name in this table's own options matches no declared column. Names that are
// set on the connection apply only to the tables that have them.
void StreamRows::RequirePrivateColumns(const connectors::Stream& stream) const {
  const TableOptions& all = session_.options().ingest->defaults;
  const TableOptions& own = OptionsOf(session_.options(), source_);
  std::vector<std::string> required = RequiredEntries(own);
  std::erase_if(required, [&](const std::string& entry) {
    return std::ranges::contains(all.hash, entry) || std::ranges::contains(all.block, entry);
  });
  PrivateColumns::RequireAmong(required,
                               stream.columns | std::views::keys | std::ranges::to<std::vector>());
}

// If a connector does not name its tables in advance, an unmatched entry of `tables` may be a
// misspelling of this table. So this refuses columns that such an entry makes private.
void StreamRows::RefuseStrayColumns(const Records& records) const {
  const ConnectionOptions& options = session_.options();
  if (&OptionsOf(options, source_) != &options.ingest->defaults) return;
  const TableOptions& all = options.ingest->defaults;
  for (const auto& [name, table] : options.tables) {
    if ((table.hash == all.hash && table.block == all.block) ||
        std::ranges::contains(session_.Sources(), LooseName(name), LooseName))
      continue;
    Concealer meant(LooseNames(table.hash, table.block).After(all.hash), {});
    for (const RawColumn& column : records.columns) {
      if (!WouldConceal(meant, column)) continue;
      throw Error(
          ErrorKind::kInvalidInput,
          std::format("its column {} is private in `tables.{}`, and no table has that name so far",
                      column.name, name),
          std::format("Correct the name, or add `{}: {{}}` to `tables`.", source_));
    }
  }
}

bool StreamRows::Add(Verb verb, std::string_view object) {
  if (verb == Verb::kTruncate) {
    WriteRows();
    session_.Table(source_).Truncate();
    return true;
  }
  bool hard = false;
  if (verb != Verb::kUpsert) {
    if (ids_ && !ids_->HasId(object)) RequireWholeRow(*ids_, verb, object);
    const TableRules& rules = session_.Table(source_).rules();
    Demand(!rules.key.empty(), "{}: it has no primary key, so no row can be updated or deleted",
           source_);
    hard = verb == Verb::kHardDelete && rules.mode != lake::Mode::kLive &&
           !OptionsOf(session_.options(), source_).mode;
  }
  if (hard != gathered_.hard) WriteRows();
  gathered_.hard = hard;
  if (ids_) {
    gathered_.text += ids_->WithId(object);
  } else {
    gathered_.text += object;
  }
  gathered_.changes.emplace_back(verb, gathered_.text.size());
  if (std::ssize(gathered_.text) < kBatchBytes && std::ssize(gathered_.changes) < kRowGroupRows)
    return false;
  Pass(/*overlaps=*/true);
  return true;
}

void StreamRows::AddFile(std::string_view bytes, const ReadOptions& options,
                         std::string_view beside) {
  WriteRows();
  JsonRecords one(nullptr);
  one.Add(beside, 0);
  FileLoad load{
      .input = std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes)),
      .name = source_,
      .read = options,
      .on_batch = [](int64_t) {}};
  load.beside = one.Take().columns;
  LoadFile(load, session_.Table(source_), session_.Rejects(source_));
}

void StreamRows::WriteRows() {
  Pass(/*overlaps=*/false);
  Pass(/*overlaps=*/false);
}

void StreamRows::Forget() {
  parsing_ = {};
  gathered_ = {.first = gathered_.first};
}

// Starts parsing the gathered batch, and passes the previous batch to the table. With `overlaps`,
// the two may be parsed at once.
void StreamRows::Pass(bool overlaps) try {
  Task<std::vector<Parsed>> before = std::move(parsing_);
  std::vector<Parsed> parsed;
  if (!overlaps && before.valid()) parsed = before.Get();
  if (!gathered_.changes.empty()) {
    InferredTable& table = session_.Table(source_);
    Gathered next{.first = gathered_.first + std::ssize(gathered_.changes), .hard = gathered_.hard};
    parsing_ = Async(Bound::kCpu, std::bind_front(Parse, std::exchange(gathered_, std::move(next)),
                                                  table.rules(), types_, table.DataColumns()));
  }
  if (before.valid()) parsed = before.Get();
  for (const auto& [records, edits] : parsed) {
    RefuseStrayColumns(records);
    session_.Table(source_).Add(records, edits);
    if (!records.rejects.empty())
      AddRejects(records, session_.Rejects(source_),
                 [](const Records&) { return arrow::ArrayVector(); });
  }
} catch (const Error& error) {
  if (error.retryable()) throw;
  throw error.Within(source_);
}

std::vector<StreamRows::Parsed> StreamRows::Parse(const Gathered& gathered, const TableRules& rules,
                                                  const Types& types,
                                                  const std::vector<std::string>& columns) {
  auto object_at = [&](size_t index) {
    size_t begin = index == 0 ? 0 : gathered.changes[index - 1].second;
    return std::string_view(gathered.text).substr(begin, gathered.changes[index].second - begin);
  };
  std::vector<Parsed> parsed;
  JsonRecords batch(nullptr, columns);
  JsonParser parser;
  for (size_t index = 0; index < gathered.changes.size(); ++index) {
    batch.Add(object_at(index), gathered.first + static_cast<int64_t>(index));
    if (!batch.full() && index + 1 < gathered.changes.size()) continue;
    auto& [records, edits] = parsed.emplace_back(batch.Take());
    records.unit = "record";
    rules.Prepare(records);
    if (!rules.skips_errors) RequireNoRejects(records);
    InferBeside(types, records);
    edits.hard = gathered.hard;
    for (auto [row, line] : std::views::enumerate(records.lines)) {
      Verb verb = gathered.changes[line - gathered.first].first;
      edits.operations.push_back(verb == Verb::kUpsert   ? Operation::kInsert
                                 : verb == Verb::kUpdate ? Operation::kUpdate
                                                         : Operation::kDelete);
      if (verb != Verb::kUpdate) continue;
      for (const JsonMember& member : parser.Skim(object_at(line - gathered.first)))
        edits.partial[row].emplace(member.name);
    }
  }
  return parsed;
}

}  // namespace tarn::pipelines
