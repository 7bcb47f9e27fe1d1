#include "service/inspect/materialized_tables.h"

#include <format>

#include "core/log.h"
#include "service/sql_options.h"

namespace tarn::service {
namespace {

Error UnsearchableKeptRows(const std::string& materialization, const pipelines::Binding& binding,
                           const std::string& column) {
  return {ErrorKind::kInvalidInput,
          std::format("the {} of {} in {} could not be searched, because column {} had another "
                      "salt or type when they were delivered",
                      binding.delta_updates ? "delta updates" : "soft-deleted rows", binding.Into(),
                      materialization, column),
          std::format("If `tarn sync {0}` does not resolve that, remove all those rows with `tarn "
                      "resync {0} --table {1} --discard-history`.",
                      materialization, binding.Name())};
}

}  // namespace

void ForEachCollection(const project::Project& project, lake::Lake& lake,
                       const pipelines::MaterializationOptions& options, ResultTable& result,
                       const std::function<void(sql::Scratch&, const pipelines::Binding&,
                                                pipelines::Collection*)>& visit) {
  sql::Reading reading(lake, SqlOptions(project), {});
  for (const pipelines::Binding& binding : ExpandBindings(lake.catalog(), options)) {
    try {
      reading.Look({}, [&] {
        sql::Scratch scratch(reading.planner());
        sql::Transaction& transaction = reading.planner().transaction();
        std::optional<state::TableEntry> entry = transaction.Find(binding.table);
        if (!entry || entry->is_view) return visit(scratch, binding, nullptr);
        pipelines::Collection collection(scratch, binding, transaction.Read(*entry));
        visit(scratch, binding, &collection);
      });
    } catch (...) {
      LogError(reading.TranslateFailure()
                   .Within(std::format("{}: {}", options.name, binding.Name()))
                   .Describe());
      result.failed = true;
    }
  }
}

WarehouseSearch SearchWarehouses(const project::Project& project, lake::Lake& lake,
                                 const state::TableEntry& table,
                                 const std::function<bool(const iceberg::Field&)>& is_searched,
                                 const std::function<void(pipelines::Delivery&)>& search) {
  ResultTable outcome;
  std::optional<Error> gap;
  for (pipelines::MaterializationOptions options : project.materializations) {
    options.bindings = ExpandBindings(lake.catalog(), options);
    pipelines::BindingStates binding_states = ReadBindingStates(lake.catalog(), options);
    std::erase_if(options.bindings, [&](const pipelines::Binding& binding) {
      return binding_states[binding.Name()].table_id != table.id ||
             !(binding.soft_deletes || binding.delta_updates) || !binding.reductions.empty();
    });
    if (options.bindings.empty()) continue;
    ForEachCollection(
        project, lake, options, outcome,
        [&](sql::Scratch& scratch, const pipelines::Binding& binding,
            pipelines::Collection* collection) {
          if (!collection) return;
          destinations::Driver driver(options.destination, SessionOf(lake, options),
                                      destinations::Driver::ReadOnly());
          pipelines::Delivery delivery(scratch, driver, binding, *collection);
          const pipelines::Delivered& delivered = binding_states[binding.Name()].delivered;
          for (const iceberg::Field& field : collection->table().metadata.schema().fields) {
            if (is_searched(field) && !delivery.CanSearchKept(delivered, field.id))
              gap = UnsearchableKeptRows(options.name, binding, field.name);
          }
          search(delivery);
        });
  }
  return {.reached_all = !outcome.failed, .gap = gap};
}

}  // namespace tarn::service
