#pragma once

#include <optional>
#include <string>
#include <vector>

#include "destinations/driver.h"
#include "pipelines/materializations/delivered.h"
#include "pipelines/materializations/transport.h"

namespace tarn::pipelines {

// One table's part of a commit in the warehouse.
struct LoadBatch {
  std::vector<destinations::Step> steps;
  Delivered delivered;  // The checkpoint once the steps have run.
  int64_t copied = 0;
  int64_t changes = 0;
};

// Brings one table of a warehouse up to one version of its lake table.
class Delivery {
 public:
  Delivery(sql::Scratch& scratch, destinations::Driver& driver, const Binding& binding,
           Collection& collection);

  // Stages the rows, and runs any DDL that cannot be part of a transaction. Returns nothing if the
  // warehouse is up to date.
  std::optional<LoadBatch> Prepare(Delivered delivered, Need need);

  // Runs a step that prepares or commits this table alone. If a value makes it fail, the error
  // names the column, and the row by its key. It quotes no other value.
  void NamingRefusals(const std::function<void()>& step);

  // After the prepared batch has committed: deletes erased rows from the "kept" rows, which only
  // the warehouse has (soft-deleted rows and delta updates).
  std::optional<LoadBatch> Scrub(const Delivered& delivered);

  // Compares the warehouse with the lake. Calls `differs` with "missing", "extra" or "different"
  // and the key as JSON, for up to `limit` rows. Returns how many rows differ.
  int64_t Compare(int64_t limit,
                  const std::function<void(const std::string&, const std::string&)>& differs);

  // The key hashes of the kept rows that meet a condition.
  std::set<std::string> FindKept(const lake::KeyHasher& hasher, const std::string& condition);

  // The kept rows that name an erased person, and those that have the same key as one of them.
  std::vector<BatchPtr> KeptVersionsOf(const lake::SubjectFilter& filter);

  // Whether every kept row has its value of that field in the form that the lake uses now.
  bool CanSearchKept(const Delivered& delivered, int field_id);

 private:
  // Takes rows in the table's columns, and the `rowid` of each.
  using KeptRowsVisitor = std::function<void(const arrow::RecordBatch&, const arrow::Int64Array&)>;

  void ReadKept(const std::string& kept, const std::string& condition,
                const KeptRowsVisitor& visit);
  std::map<int, std::string> SaltIds();
  // Sets `next.emptied` and `next.resalted`, for a delivery that keeps the soft-deleted rows.
  static void NoteOutdatedColumns(const Delivered& last, const destinations::Evolution& evolution,
                                  Delivered& next);
  std::vector<destinations::Step> DeleteKept(const lake::KeyFilter& filter);
  // Fetches the kept rows into a scratch table that has the lake's columns.
  std::string FetchKept();
  // Calls `visit` with the hash and the `rowid` of each kept row that meets a condition.
  void HashRows(const lake::KeyHasher& hasher, const std::string& kept,
                const std::string& condition,
                const std::function<void(const std::string&, int64_t)>& visit);
  destinations::Evolution PlanColumns(const Delivered& delivered, const Need& need);
  void Refill(bool from_nothing, bool discard_history, LoadBatch& load_batch);
  void Insert(const std::string& rows, LoadBatch& load_batch);
  void Merge(const std::string& rows, LoadBatch& load_batch);
  // Throws at the first key whose values cannot be reduced.
  void RequireReducible();
  Error Describe(const destinations::Refusal& refusal) const;
  std::string Stored(const std::string& keys);
  std::string IsDeleted(const std::string& of) const;
  // The steps that delete erased rows. Nothing if their keys cannot identify them.
  std::optional<std::vector<destinations::Step>> DeleteErased();

  sql::Scratch& scratch_;
  destinations::Driver& driver_;
  destinations::Warehouse& warehouse_;
  const Binding& binding_;
  Collection& collection_;
  Transport transport_;
  destinations::TableName name_;
  std::string table_;
  std::optional<destinations::Write> write_;  // The last write that was prepared.
};

}  // namespace tarn::pipelines
