#include "sql/planner/temporary_objects.h"

#include <format>

namespace tarn::sql {
namespace {

std::string ViewName(int number) { return std::format("temp.main._tarn_{}", number); }
std::string RowsName(int number) { return std::format("temp.main._tarn_rows_{}", number); }

std::string ViewStatement(int number, const std::string& query) {
  return std::format("CREATE TEMP VIEW {} AS {}", ViewName(number), query);
}

}  // namespace

std::string TemporaryObjects::Define(const std::string& query) {
  if (auto known = views_.find(query); known != views_.end()) return ViewName(known->second);
  engine_.Run(ViewStatement(++names_, query));
  return ViewName(views_[query] = names_);
}

std::string TemporaryObjects::NewScanName() { return ViewName(++names_); }

std::string TemporaryObjects::NewTableName() { return RowsName(++tables_); }

void TemporaryObjects::RecreateViews() {
  std::map<int, std::string> in_order;
  for (const auto& [query, number] : views_) in_order[number] = query;
  for (const auto& [number, query] : in_order) engine_.Run(ViewStatement(number, query));
}

void TemporaryObjects::DropAll() {
  std::string drops;
  for (int number : std::views::values(views_))
    drops += std::format("DROP VIEW {};", ViewName(number));
  for (; tables_ > 0; --tables_)
    drops += std::format("DROP TABLE IF EXISTS {};", RowsName(tables_));
  views_.clear();
  if (!drops.empty()) engine_.Run(drops);
}

}  // namespace tarn::sql
