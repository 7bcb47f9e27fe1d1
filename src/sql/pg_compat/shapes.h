// What listings show of a table or a view besides its name. The process keeps this for each table's
// latest version, so a listing reads only the metadata files that no session has read yet.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/pg_compat/listed_types.h"
#include "sql/transaction.h"

namespace tarn::sql {

struct ShapeColumn {
  std::string name;
  std::string comment;
  bool required = false;
  ListedTypePtr type;

  bool operator==(const ShapeColumn& other) const;
};

struct Shape {
  std::string comment;
  std::vector<ShapeColumn> columns;
  // Only for a view.
  std::string query;  // Empty if it has no SQL in DuckDB's dialect.
  std::vector<std::string> search_path;
  std::string no_rows_query;  // Gives the stored columns. It stands in for a query that is unbound.
  std::string statement;      // The CREATE VIEW as DuckDB writes it, once ViewBinder has bound it.

  size_t Bytes() const;
  bool operator==(const Shape&) const = default;
};
using ShapePtr = std::shared_ptr<const Shape>;

// Either may be null.
bool SameShape(const ShapePtr& a, const ShapePtr& b);

// The shapes that one statement sees, with its transaction's changes. A view has the columns that
// it was stored with.
class Shapes {
 public:
  Shapes(Engine& engine, Transaction& transaction) : engine_(engine), transaction_(transaction) {}

  // Gets the shapes of many tables, reading their files side by side.
  void Load(std::span<const state::TableEntry> entries);
  // Null if the table's metadata cannot be read, which must fail only the queries that name it.
  const ShapePtr& Of(const state::TableEntry& entry);
  // Throws the reason instead.
  const Shape& Require(const state::TableEntry& entry);

 private:
  Engine& engine_;
  Transaction& transaction_;
  // By table id.
  std::map<std::string, ShapePtr> shapes_;
  std::map<std::string, Error> failures_;
};

// A table's metadata file with empty lists in place of its snapshots and logs, which can be nearly
// all of it. Finding their ends is many times faster than parsing them.
std::string WithoutHistory(std::string_view metadata);

}  // namespace tarn::sql
