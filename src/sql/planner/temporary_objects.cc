#include "sql/planner/temporary_objects.h"

#include <format>

namespace tarn::sql {
namespace {

std::string ViewName(size_t index) { return std::format("temp.main._tarn_{}", index); }
std::string RowsName(int number) { return std::format("temp.main._tarn_rows_{}", number); }

std::string ViewStatement(size_t index, const std::string& query) {
  return std::format("CREATE OR REPLACE TEMP VIEW {} AS {}", ViewName(index), query);
}

}  // namespace

std::string TemporaryObjects::Define(const std::string& query) {
  if (auto known = by_query_.find(query); known != by_query_.end()) return ViewName(known->second);
  size_t index = definitions_.size();
  engine_.Run(ViewStatement(index, query));
  definitions_.push_back(query);
  by_query_[query] = index;
  return ViewName(index);
}

void TemporaryObjects::Redefine(size_t index, const std::string& query) {
  engine_.Run(ViewStatement(index, query));
  by_query_.erase(std::exchange(definitions_.at(index), query));
}

std::string TemporaryObjects::NewTableName() { return RowsName(++tables_); }

void TemporaryObjects::RecreateViews() {
  for (auto [index, query] : std::views::enumerate(definitions_))
    engine_.Run(ViewStatement(index, query));
}

void TemporaryObjects::DropAll() {
  std::string drops;
  for (size_t index = 0; index < definitions_.size(); ++index)
    drops += std::format("DROP VIEW {};", ViewName(index));
  for (; tables_ > 0; --tables_)
    drops += std::format("DROP TABLE IF EXISTS {};", RowsName(tables_));
  definitions_.clear();
  by_query_.clear();
  if (!drops.empty()) engine_.Run(drops);
}

}  // namespace tarn::sql
