#include "service/sql_options.h"

#include "core/text.h"
#include "pipelines/naming.h"
#include "service/attached_catalog.h"
#include "service/history.h"

namespace tarn::service {

sql::Options SqlOptions(const project::Project& project) {
  sql::Options options{
      .limits = project.sql,
      .spill_folder = project.lake.state.path.string() + ".spill",
      .fresh_folder = std::bind_front(pipelines::FreshFolder, project.lake.storage)};
  for (const project::CatalogOptions& outside : project.catalogs)
    options.catalogs[AsciiLower(outside.name)] = Attach(outside, project.lake);
  options.reports = Reports();
  return options;
}

}  // namespace tarn::service
