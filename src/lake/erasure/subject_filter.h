// Finds and filters out the rows of a table that identify an erased person.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lake/erasure/erased_people.h"
#include "lake/table/lake.h"

namespace tarn::lake {

// The erased people that one table must not contain, with the columns that may identify them.
struct ErasedSubjects {
  struct Column {
    state::SubjectColumn column;
    std::shared_ptr<const ErasedPeople> people;
  };
  std::vector<Column> columns;
};

// Returns null if no person of the columns' kinds has been erased.
std::shared_ptr<const ErasedSubjects> ReadErasedSubjects(
    state::Catalog& catalog, std::span<const state::SubjectColumn> columns);

// The columns of a table of rejects that may have a person's value.
std::vector<state::SubjectColumn> RejectColumns(const std::string& kind);

// A field, and a path into the JSON that it holds.
struct SubjectField {
  iceberg::Field field;
  std::vector<std::string> path;
};

// Resolves a column as the project lists it, such as "customer_id" or "requester.email".
std::optional<SubjectField> FindSubjectField(const std::string& name,
                                             std::span<const iceberg::Field> fields);

// Matches rows against a table's erased people. Immutable. The rows must include the subject
// columns, but may lack `_tarn_rescued`.
class SubjectFilter {
 public:
  struct Probe : SubjectField {
    std::shared_ptr<const ErasedPeople> people;
    bool is_raw = false;
    std::string kind;
  };

  // `fields` are the table's. Throws if they lack a column that is required.
  SubjectFilter(const ErasedSubjects& subjects, std::span<const iceberg::Field> fields);

  const std::vector<Probe>& probes() const { return probes_; }
  // A filter for each kind of person.
  std::vector<SubjectFilter> ByKind() const;

  // For each row, the id of an erased person that it names, or null.
  std::vector<const std::string*> Identify(const arrow::RecordBatch& rows) const;
  // For each row, whether it names nobody at all, erased or not. Never true of a rejected record.
  std::vector<bool> AreNameless(const arrow::RecordBatch& rows) const;
  // Like Identify, for each row of the file that names an erased person, whether or not it is
  // deleted.
  std::map<uint32_t, const std::string*> FindIn(const Storage& storage,
                                                const iceberg::DataFile& file) const;

  // Returns `rows` without those that name an erased person. A rejected record only loses its text,
  // since it may well belong to another person.
  BatchPtr Apply(const BatchPtr& rows) const;

  // Filters `changes` in place, and returns false if none is left. `key` names the table's key
  // columns. A change that makes a row name an erased person becomes a delete, with no values but
  // the key.
  bool Apply(ChangeBatch& changes, std::span<const std::string> key) const;

 private:
  bool is_raw() const { return !probes_.empty() && probes_.front().is_raw; }
  BatchPtr WithoutTexts(const BatchPtr& rows, const std::vector<bool>& chosen) const;

  std::vector<Probe> probes_;
  std::vector<iceberg::Field> inputs_;
};

}  // namespace tarn::lake
