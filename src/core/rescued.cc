#include "core/rescued.h"

#include "core/json.h"

namespace tarn {

Rescued ReadRescued(const arrow::Array& column, int64_t row) {
  if (column.IsNull(row)) return {};
  return Json::parse(As<arrow::StringArray>(column).GetView(row)).get<Rescued>();
}

void AppendRescued(const Rescued& rescued, arrow::StringBuilder& builder) {
  Check(rescued.empty() ? builder.AppendNull() : builder.Append(Json(rescued).dump()));
}

}  // namespace tarn
