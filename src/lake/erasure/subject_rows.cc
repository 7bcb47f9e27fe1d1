#include "lake/erasure/subject_rows.h"

#include <algorithm>
#include <tuple>

#include "core/rescued.h"
#include "core/text.h"
#include "core/value_text.h"
#include "lake/erasure/erasure.h"

namespace tarn::lake {
namespace {

// Versions of rows, and for each whether it is a row of the table's current snapshot.
struct VersionBatch {
  BatchPtr rows;
  std::vector<bool> in_table;
};

// One version of a row, as it concerns one kind of person.
struct SubjectVersion {
  const VersionBatch* batch = nullptr;
  int64_t row = 0;
  int64_t time = 0;                     // 0 if the table does not record it.
  bool is_current = false;              // A soft-deleted row counts, as the key's last version.
  bool is_nameless = false;             // It names nobody, erased or not.
  const std::string* person = nullptr;  // The erased person that it belongs to, if any.

  bool in_table() const { return batch->in_table[row]; }
};

bool IsFlagged(const arrow::RecordBatch& rows, std::string_view column, int64_t row, bool value) {
  ArrayPtr flags = rows.GetColumnByName(std::string(column));
  return flags && flags->type_id() == arrow::Type::BOOL && flags->IsValid(row) &&
         As<arrow::BooleanArray>(*flags).Value(row) == value;
}

int64_t VersionTime(const arrow::RecordBatch& rows, int64_t row) {
  for (std::string_view column : {kStartColumn, kSyncedColumn}) {
    ArrayPtr times = rows.GetColumnByName(std::string(column));
    if (times && times->type_id() == arrow::Type::TIMESTAMP && times->IsValid(row))
      return As<arrow::TimestampArray>(*times).Value(row);
  }
  return 0;
}

// Sorts the versions of one row, and gives each nameless one its person. Where the times leave the
// order open, someone who is not erased counts as the later, so that their data is never lost.
void AttributeNameless(std::vector<SubjectVersion>& versions) {
  std::ranges::sort(versions, {}, [](const SubjectVersion& version) {
    return std::tuple(version.is_current, version.time, version.is_nameless,
                      version.person == nullptr);
  });
  const std::string* last =
      std::ranges::find(versions, false, &SubjectVersion::is_nameless)->person;
  for (SubjectVersion& version : versions) {
    if (version.is_nameless) version.person = last;
    last = version.person;
  }
}

// The erased person that a row belongs to as a whole, if any. `versions` are sorted.
const std::string* PersonOfKey(std::span<const SubjectVersion> versions) {
  if (versions.back().is_current) return versions.back().person;
  bool in_table = std::ranges::any_of(versions, &SubjectVersion::in_table);
  // A key that has left the table may be used again. It is needed only to find nameless versions.
  if (!in_table && std::ranges::none_of(versions, &SubjectVersion::is_nameless)) return nullptr;
  const std::string* person = nullptr;
  for (const SubjectVersion& version : versions) {
    if (in_table && !version.in_table()) continue;
    if (!version.person) return nullptr;
    person = version.person;
  }
  return person;
}

class SubjectRowSearch {
 public:
  SubjectRowSearch(const Storage& storage, const Table& table, const SubjectFilter& filter,
                   std::span<const BatchPtr> elsewhere)
      : storage_(storage),
        table_(table),
        fields_(table.metadata.schema().fields),
        filter_(filter),
        elsewhere_(elsewhere) {
    files_ = FilesOfAllSnapshots(storage, table, result_.found);
  }

  SubjectRows Run(const Secret& salt, const std::vector<int>& key) {
    if (filter_.probes().empty()) return result_;
    std::vector<iceberg::Field> key_fields;
    for (const iceberg::Field& field : fields_) {
      if (std::ranges::contains(key, field.id)) key_fields.push_back(field);
    }
    bool has_former_rows = false;
    std::set<Key> named;
    KeySpec spec = KeySpec::Values(key_fields);
    Scan(key_fields, [&](const VersionBatch& batch) {
      std::vector<int32_t> rows = CountNamed(batch);
      for (int32_t row : rows) has_former_rows |= !IsLive(batch, row);
      if (rows.empty() || key.empty()) return;
      for (const Key& each : EncodeKeys(spec, *Take(batch.rows, rows))) named.insert(each);
    });
    if (key.empty() && has_former_rows && nameless_ > 0) CountLookalikes();
    if (!named.empty()) JudgeRows(VersionsOf(key_fields, named), salt, key);
    bool knows_past = FindField(kStartColumn) != nullptr ||
                      std::ssize(table_.metadata.snapshots) >= table_.metadata.last_sequence_number;
    if (!knows_past) result_.of_unknown_past = nameless_;
    return result_;
  }

 private:
  const iceberg::Field* FindField(std::string_view name) const {
    auto field = std::ranges::find(fields_, name, &iceberg::Field::name);
    return field == fields_.end() ? nullptr : &*field;
  }

  bool IsSubjectField(const iceberg::Field& field) const {
    return std::ranges::any_of(filter_.probes(), [&](const SubjectFilter::Probe& probe) {
      return probe.field.id == field.id;
    });
  }

  static bool IsLive(const VersionBatch& batch, int64_t row) {
    return batch.in_table[row] && !IsFlagged(*batch.rows, kActiveColumn, row, false) &&
           !IsFlagged(*batch.rows, kDeletedColumn, row, true);
  }

  // Visits every known version, with the subject columns, the system columns and `wanted`.
  void Scan(std::span<const iceberg::Field> wanted,
            const std::function<void(const VersionBatch&)>& visit) const {
    constexpr std::array kSystem = {kRescuedColumn, kActiveColumn, kDeletedColumn, kStartColumn,
                                    kSyncedColumn};
    std::vector<iceberg::Field> inputs = fields_;
    std::erase_if(inputs, [&](const iceberg::Field& field) {
      return !IsSubjectField(field) && !std::ranges::contains(kSystem, field.name) &&
             !std::ranges::contains(wanted, field.id, &iceberg::Field::id);
    });
    for (size_t i = 0; i < files_.size(); ++i) {
      const TableFile* current = i < table_.files.size() ? &table_.files[i] : nullptr;
      ReadParquetRows(storage_, files_[i].file_path, iceberg::ToArrow(inputs),
                      AllRows(files_[i].record_count),
                      [&](const BatchPtr& rows, std::span<const uint32_t> positions) {
                        VersionBatch batch{.rows = rows};
                        for (uint32_t row : positions)
                          batch.in_table.push_back(current && !current->deleted.contains(row));
                        visit(batch);
                      });
    }
    for (const BatchPtr& rows : elsewhere_)
      visit({.rows = rows, .in_table = std::vector<bool>(rows->num_rows())});
  }

  // Returns the rows that name an erased person.
  std::vector<int32_t> CountNamed(const VersionBatch& batch) {
    std::vector<int32_t> named;
    std::vector<const std::string*> people = filter_.Identify(*batch.rows);
    for (int32_t row = 0; row < std::ssize(people); ++row) {
      if (!people[row]) continue;
      named.push_back(row);
      result_.found = true;
      result_.rows += batch.in_table[row] ? 1 : 0;
    }
    for (size_t row = 0; bool is_nameless : filter_.AreNameless(*batch.rows)) {
      nameless_ += is_nameless && batch.in_table[row] ? 1 : 0;
      ++row;
    }
    return named;
  }

  // Without a key, only its other values suggest that a row is a later version of another.
  void CountLookalikes() {
    std::vector<iceberg::Field> others = fields_;
    // The columns that Tarn adds differ between versions.
    std::erase_if(others, [&](const iceberg::Field& field) {
      return IsSubjectField(field) || field.name.starts_with('_');
    });
    if (others.empty()) return;
    KeySpec spec = KeySpec::Values(others);
    std::map<Key, bool> is_live;  // By the other values of each row that names an erased person.
    Scan(others, [&](const VersionBatch& batch) {
      std::vector<Key> values = EncodeKeys(spec, *batch.rows);
      for (int64_t row = 0; const std::string* person : filter_.Identify(*batch.rows)) {
        if (person) is_live[values[row]] |= IsLive(batch, row);
        ++row;
      }
    });
    Scan(others, [&](const VersionBatch& batch) {
      std::vector<bool> nameless = filter_.AreNameless(*batch.rows);
      for (size_t row = 0; const Key& values : EncodeKeys(spec, *batch.rows)) {
        auto named = is_live.find(values);
        if (nameless[row] && batch.in_table[row] && named != is_live.end() && !named->second)
          ++result_.lookalikes;
        ++row;
      }
    });
  }

  std::vector<VersionBatch> VersionsOf(const std::vector<iceberg::Field>& key_fields,
                                       const std::set<Key>& keys) const {
    KeySpec spec = KeySpec::Values(key_fields);
    std::vector<VersionBatch> found;
    Scan(key_fields, [&](const VersionBatch& batch) {
      std::vector<int32_t> rows;
      std::vector<bool> in_table;
      for (int32_t row = 0; const Key& key : EncodeKeys(spec, *batch.rows)) {
        if (keys.contains(key)) {
          rows.push_back(row);
          in_table.push_back(batch.in_table[row]);
        }
        ++row;
      }
      if (!rows.empty()) found.push_back({Take(batch.rows, rows), std::move(in_table)});
    });
    return found;
  }

  // The versions of each row by the hash of its key, for one kind of person.
  static std::map<std::string, std::vector<SubjectVersion>> ByKey(
      std::span<const VersionBatch> batches, const KeyHasher& hasher, const SubjectFilter& filter) {
    std::map<std::string, std::vector<SubjectVersion>> by_key;
    for (const VersionBatch& batch : batches) {
      std::vector<const std::string*> people = filter.Identify(*batch.rows);
      std::vector<bool> nameless = filter.AreNameless(*batch.rows);
      for (int64_t row = 0; const std::string& hash : hasher.Hash(*batch.rows)) {
        by_key[hash].push_back({.batch = &batch,
                                .row = row,
                                .time = VersionTime(*batch.rows, row),
                                .is_current = batch.in_table[row] &&
                                              !IsFlagged(*batch.rows, kActiveColumn, row, false),
                                .is_nameless = nameless[row] && !people[row],
                                .person = people[row]});
        ++row;
      }
    }
    std::erase_if(by_key, [](const auto& entry) {
      return std::ranges::none_of(entry.second, &SubjectVersion::person);
    });
    return by_key;
  }

  void JudgeRows(std::span<const VersionBatch> batches, const Secret& salt,
                 const std::vector<int>& key) {
    KeyHasher hasher(salt, key, fields_);
    const iceberg::Field* time = FindField(kStartColumn);
    if (!time) time = FindField(kSyncedColumn);
    if (time) {
      result_.version_key = key;
      result_.version_key.push_back(time->id);
    }
    std::set<std::string> erased_keys;
    std::map<std::string, std::string> passed_on;
    std::set<std::pair<const VersionBatch*, int64_t>> erased_rows;
    for (const SubjectFilter& of_kind : filter_.ByKind()) {
      for (auto& [hash, versions] : ByKey(batches, hasher, of_kind)) {
        AttributeNameless(versions);
        const std::string* person = PersonOfKey(versions);
        if (person) {
          result_.keys[*person].insert(hash);
          erased_keys.insert(hash);
        } else if (versions.back().is_current) {
          passed_on[hash] = KeyJson(versions.back(), key);
        }
        for (const SubjectVersion& version : versions) {
          bool goes_alone = !person && version.person && version.is_nameless && version.time != 0;
          if (goes_alone) RememberVersion(version, salt);
          if ((person || goes_alone) && version.in_table())
            erased_rows.emplace(version.batch, version.row);
        }
      }
    }
    // CountNamed has counted the rows that name a person.
    for (const auto& [batch, row] : erased_rows)
      result_.rows += filter_.Identify(*batch->rows->Slice(row, 1)).front() ? 0 : 1;
    for (const auto& [hash, json] : passed_on) {
      if (!erased_keys.contains(hash)) result_.passed_on.push_back(json);
    }
    std::ranges::sort(result_.passed_on);
  }

  void RememberVersion(const SubjectVersion& version, const Secret& salt) {
    KeyHasher hasher(salt, result_.version_key, fields_);
    result_.versions[*version.person].insert(
        hasher.Hash(*Take(version.batch->rows, std::vector{static_cast<int32_t>(version.row)}))
            .front());
  }

  std::string KeyJson(const SubjectVersion& version, const std::vector<int>& key) const {
    std::vector<std::string> members;
    for (const iceberg::Field& field : fields_) {
      if (!std::ranges::contains(key, field.id)) continue;
      members.push_back(JsonString(field.name) + ": " +
                        ValueJson(*version.batch->rows->GetColumnByName(field.name), version.row));
    }
    return "{" + Join(members, ", ") + "}";
  }

  const Storage& storage_;
  const Table& table_;
  const std::vector<iceberg::Field>& fields_;
  const SubjectFilter& filter_;
  std::span<const BatchPtr> elsewhere_;
  std::vector<iceberg::DataFile> files_;
  SubjectRows result_;
  int64_t nameless_ = 0;  // How many of the table's rows name nobody.
};

}  // namespace

SubjectRows FindSubjectRows(const Storage& storage, const Table& table, const SubjectFilter& filter,
                            const Secret& salt, const std::vector<int>& key,
                            std::span<const BatchPtr> elsewhere) {
  return SubjectRowSearch(storage, table, filter, elsewhere).Run(salt, key);
}

}  // namespace tarn::lake
