// Which entries of `hash` and `block` apply to a table of a database: the connection's, the table's
// own, and those that it inherits from a table that it is a copy of.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/private_names.h"
#include "pipelines/connection_options.h"
#include "sources/database/table.h"

namespace tarn::pipelines {

// The entries that a table inherits from the tables that it is a copy of. They only accumulate, so
// removing the original's entry from tarn.yaml exposes no copy. To end the inheritance, the table
// needs an entry of its own: see TableOptions::states_policy.
struct InheritedPolicy {
  std::vector<std::string> from;  // "schema.table"
  std::vector<std::string> hash;
  std::vector<std::string> block;

  bool empty() const { return from.empty(); }
  void Add(const InheritedPolicy& more);
  bool operator==(const InheritedPolicy&) const = default;
};
TARN_DECLARE_JSON(InheritedPolicy);

// A table that a view's synced rows come from.
struct ViewInput {
  database::TableId id = 0;
  std::string name;  // "schema.table"
  // The columns that the view read while it renamed or computed any, and whether each is JSON.
  std::map<std::string, bool> derived_from;
};
TARN_DECLARE_JSON(ViewInput);

std::string DescribeInheritance(const InheritedPolicy& inherited);

// The table's options, with the connection's entries and the inherited ones added. The added
// entries count as `optional`.
TableOptions OptionsWithPolicy(const ConnectionOptions& options, const std::string& table,
                               const InheritedPolicy& inherited);

// Turns a path from the connection's lists into an equivalent pattern. Another table may have plain
// text in a column of that name. A path would conceal such text completely because it is not JSON,
// whereas a pattern leaves it alone.
std::string AsSharedEntry(std::string entry);

// The entries that must match something: all except those in `optional`, and those for which
// MayMatchNothing is true.
std::vector<std::string> RequiredEntries(const TableOptions& policy);

// The entries that name the column, or whose path starts with the column's name.
std::set<std::string> EntriesFor(const PrivateNames& names, std::string_view column);

// The tables that have private columns or a `where`, and so may have copies.
class PrivateTables {
 public:
  explicit PrivateTables(const ConnectionOptions& options) : options_(options) {}

  // Ignores a table with no private columns and no `where`. `table` must outlive this object.
  void Add(const database::Table& table, const InheritedPolicy& inherited);
  // Adds a table whose `hash` or `block` does not match its columns, so that it is unknown which
  // columns are private.
  void AddFaulty(const database::Table& table) { faulty_.push_back(&table); }

  struct Resemblance {
    // The policies of the tables whose rows `table` almost certainly has.
    InheritedPolicy certain;
    // The same, plus the policies of tables that it only resembles.
    InheritedPolicy likely;
    // Why a new table cannot be synced until it has an entry under `tables`. Empty if it can.
    std::string obstacle;
    // Why a view, new or not, cannot be synced until its entry has `hash` or `block`, or is `{}`.
    std::string view_obstacle;
    // The table's columns that are private in another table, and that the connection's own lists do
    // not cover.
    std::vector<std::string> private_elsewhere;
  };
  Resemblance Compare(const database::Table& table, const InheritedPolicy& inherited) const;

  // Whether any column in `input.derived_from` is private now.
  bool HasPrivateColumn(const ViewInput& input) const;

 private:
  struct Original {
    const database::Table* table = nullptr;
    InheritedPolicy policy;
    std::vector<std::string> private_columns;
    bool is_copy = false;
  };

  TableOptions PolicyOfViewSource(database::TableId id, const std::string& name) const;
  void CompareViewSource(const database::Table& view, const database::ViewSource& source,
                         Resemblance& found) const;

  const ConnectionOptions& options_;
  std::vector<Original> originals_;
  std::vector<const database::Table*> faulty_;
  std::vector<const database::Table*> filtered_;
};

}  // namespace tarn::pipelines
