#include "lake/table/filtered_key.h"

#include <charconv>
#include <format>

#include "lake/index/key.h"

namespace tarn::lake {
namespace {

constexpr const char* kFilteredKeyProperty = "tarn.filtered-key";

}  // namespace

void SetFilteredKey(const Layout& layout, iceberg::TableMetadata& table) {
  table.properties.erase(kFilteredKeyProperty);
  if (layout.key.empty() || KeySpec::CurrentIdentity(layout).ordered) return;
  std::string& ids = table.properties[kFilteredKeyProperty];
  for (int id : layout.key) ids += std::format("{}{}", ids.empty() ? "" : ",", id);
}

std::vector<int> FilteredKeyOf(const iceberg::TableMetadata& table) {
  std::vector<int> ids;
  auto property = table.properties.find(kFilteredKeyProperty);
  if (property == table.properties.end()) return ids;
  for (auto text : std::string_view(property->second) | std::views::split(','))
    std::from_chars(text.data(), text.data() + text.size(), ids.emplace_back());
  return ids;
}

}  // namespace tarn::lake
