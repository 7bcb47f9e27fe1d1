#include "pipelines/materializations/delivered.h"

#include <format>

#include "core/crypto.h"
#include "core/text.h"
#include "state/privacy/removals.h"
#include "state/runs/consumer_offsets.h"

namespace tarn::pipelines {
namespace {

constexpr const char* kBindingStatesKey = "materialization";

// A digest that identifies the warehouse. A new password changes it too, which costs only one look
// at the warehouse. It is an HMAC because the journal has it in the clear, where a plain hash would
// let the password be guessed.
std::string TargetOf(state::Catalog& catalog, const destinations::Options& options) {
  Json target{options.type, options.url.Reveal(), options.schema, options.database,
              options.project};
  return ToHex(HmacSha256(state::JournalKeyOf(catalog.database()).Reveal(), target.dump()))
      .substr(0, 8);
}

std::string FindRefillReason(const Binding& binding, const Collection& collection,
                             const Delivered& delivered) {
  if (delivered.table_uuid.empty() || delivered.into != binding.Into()) return "it is new";
  if (delivered.table_uuid != collection.table().metadata.table_uuid)
    return "the lake's table has been recreated";
  if (delivered.rules != collection.Rules())
    return "its key, its options or its columns have changed";
  if (!delivered.pending.empty() && !delivered.is_delta)
    return "a change of its columns was interrupted";
  return "";
}

// Whether the table has been purged for an erasure in one of its origins since the warehouse was at
// the erasure mark `erasure`.
bool WasPurgedSince(state::Catalog& catalog, const lake::Table& table, const std::string& erasure) {
  if (erasure == lake::LastErasure(table.metadata)) return false;
  state::Removals removals = ReadRemovals(catalog, table.entry.id);
  return removals.purged_for_origin && !removals.marks_since_purge.contains(erasure);
}

}  // namespace

TARN_DEFINE_JSON(Delivered, into, table_uuid, snapshot_id, schema_id, erasure, rules, fields,
                 pending, is_delta, resync, batches, salts, emptied, resalted)
TARN_DEFINE_JSON(BindingState, delivered, table_id, reached, next, error, into, earlier_resync)

BindingStates ReadBindingStates(state::Catalog& catalog, const MaterializationOptions& options) {
  std::string entry = catalog.ReadCheckpointEntry(options.name, kBindingStatesKey);
  if (entry.empty()) return {};
  Json stored = Json::parse(entry);
  BindingStates binding_states = stored.at("tables");
  bool is_another = stored.at("target") != TargetOf(catalog, options.destination);
  for (BindingState& binding_state : std::views::values(binding_states)) {
    if (is_another && binding_state.next == 0) binding_state.next = binding_state.reached;
  }
  return binding_states;
}

void StoreBindingStates(state::Catalog& catalog, const state::Lease& lease,
                        const MaterializationOptions& options,
                        const BindingStates& binding_states) {
  std::vector<state::ConsumerOffset> offsets;
  for (const BindingState& binding_state : std::views::values(binding_states)) {
    if (binding_state.table_id.empty() ||
        std::ranges::contains(offsets, binding_state.table_id, &state::ConsumerOffset::table_id))
      continue;
    offsets.push_back({options.name, binding_state.table_id, binding_state.reached,
                       binding_state.delivered.erasure, binding_state.delivered.is_delta,
                       binding_state.next});
  }
  Json stored = {{"target", TargetOf(catalog, options.destination)}, {"tables", binding_states}};
  catalog.database().Transact([&] {
    catalog.Commit(
        lease, {},
        {{kBindingStatesKey, stored.dump(-1, ' ', false, Json::error_handler_t::replace)}});
    SetOffsets(catalog, options.name, offsets);
  });
}

Need FindNeed(lake::Lake& lake, const Binding& binding, const Collection& collection,
              const BindingState& binding_state, const state::ControlRequests& requests) {
  const Delivered& delivered = binding_state.delivered;
  const lake::Table& table = collection.table();
  Need need{.refill = FindRefillReason(binding, collection, delivered)};
  for (const state::Resync& resync : requests.resyncs) {
    if (resync.id <= std::max(delivered.resync, binding_state.earlier_resync) ||
        (!resync.source_table.empty() && resync.source_table != binding.Name()))
      continue;
    need.resync = resync;
    need.refill = "a re-sync was asked for";
  }
  if ((binding.soft_deletes || binding.delta_updates) && !table.entry.is_derived() &&
      !delivered.table_uuid.empty() && WasPurgedSince(lake.catalog(), table, delivered.erasure)) {
    need.resync = need.resync.value_or(state::Resync{.id = delivered.resync});
    need.resync->discard_history = true;
    need.refill = "its earlier rows may have values that a table it is derived from has lost";
  }
  if (need.refill.empty()) {
    need.feed = lake::ReadFeed(lake.files(), table, binding_state.reached, binding.delta_updates);
    if (!need.feed) need.refill = "the changes since its last run are no longer kept";
  }
  if (need.feed) {
    need.is_due =
        need.feed->rows() > 0 || delivered.schema_id != table.metadata.current_schema_id ||
        delivered.erasure != lake::LastErasure(table.metadata) || !delivered.pending.empty();
  } else if (delivered.is_delta && delivered.into == binding.Into() && !need.resync) {
    throw WouldLose("delta updates", need.refill);
  }
  return need;
}

Error WouldLose(const char* what, const std::string& reason) {
  return {ErrorKind::kInvalidInput,
          std::format("it must be refilled, because {}, and would then lose its {}", reason, what),
          "Give it another name with `into`, or run `tarn resync` for it."};
}

}  // namespace tarn::pipelines
