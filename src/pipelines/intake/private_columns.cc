#include "pipelines/intake/private_columns.h"

#include <format>

#include "core/column_policy.h"
#include "core/crypto.h"
#include "core/text.h"
#include "pipelines/naming.h"

namespace tarn::pipelines {

std::string LooseName(std::string_view name) {
  std::string loose = LakeName(name);
  std::erase(loose, '_');
  return name.starts_with('_') ? "_" + loose : loose;
}

PrivateColumns::PrivateColumns(const std::vector<std::string>& hash,
                               const std::vector<std::string>& block, Secret salt)
    : salt_(std::move(salt)) {
  for (const std::string& name : block) blocked_.insert(LooseName(name));
  for (const std::string& name : hash) {
    if (!Blocks(name)) hashed_.insert(LooseName(name));
  }
}

bool PrivateColumns::Hashes(std::string_view name) const {
  return !hashed_.empty() && hashed_.contains(LooseName(name));
}

bool PrivateColumns::Blocks(std::string_view name) const {
  return !blocked_.empty() && blocked_.contains(LooseName(name));
}

std::set<std::string> PrivateColumns::Names() const {
  std::set<std::string> names = hashed_;
  names.insert(blocked_.begin(), blocked_.end());
  return names;
}

PrivateColumns PrivateColumns::After(const std::vector<std::string>& hashed) const {
  PrivateColumns rest = *this;
  for (const std::string& name : hashed) rest.hashed_.erase(name);
  return rest;
}

void PrivateColumns::RequireIn(const Records& records) const {
  if (!records.has_header || empty()) return;
  std::set<std::string> missing = Names();
  for (const RawColumn& column : records.columns) missing.erase(LooseName(column.name));
  if (missing.empty()) return;
  // Its columns are not named here: the row that was taken for a header may be a person's.
  throw Error(
      ErrorKind::kInvalidInput,
      std::format("`hash` or `block` names {}, which is not one of its columns", *missing.begin()),
      "Correct the name, or the file's header.");
}

void PrivateColumns::Conceal(Records& records) const {
  if (empty()) return;
  for (Reject& reject : records.rejects) reject.text.clear();
  std::erase_if(records.columns, [&](const RawColumn& column) { return Blocks(column.name); });
  for (RawColumn& column : records.columns) {
    if (!Hashes(column.name)) continue;
    BatchPtr rows = arrow::RecordBatch::Make(
        arrow::schema({{"value", column.values->type()}, {"rescued", arrow::utf8()}}),
        records.size(), {column.values, Nulls(arrow::utf8(), records.size())});
    column.values = HashColumns(rows, std::array{0}, salt_)->column(0);
    column.spelling = Spelling::kPlain;
  }
}

std::string PrivateColumns::Pack(std::span<const JsonMember> members) const {
  std::string object = "{";
  for (const JsonMember& member : members) {
    if (Blocks(member.name)) continue;
    object.append(object.size() > 1 ? ",\"" : "\"").append(member.raw_name).append("\":");
    if (Hashes(member.name) && !member.is_null()) {
      object += std::format("\"{}\"", ToHex(Sha256(salt_.Reveal() + std::string(member.text))));
    } else {
      object += member.json;
    }
  }
  object += '}';
  return object;
}

}  // namespace tarn::pipelines
