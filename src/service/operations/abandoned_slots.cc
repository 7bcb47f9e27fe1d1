#include "service/operations/abandoned_slots.h"

#include <algorithm>
#include <format>

#include "config/environment.h"
#include "core/text.h"
#include "core/thread_pool.h"
#include "pipelines/cdc/open_source.h"

namespace tarn::service {
namespace {

// Returns null if that type of source has no slots.
std::unique_ptr<database::AbandonedSlots> SlotsOf(const project::Project& project, lake::Lake& lake,
                                                  const database::SourceType& type) {
  database::SlotContext context{.store = pipelines::SlotStoreOf(lake.catalog(), type)};
  for (const pipelines::ConnectionOptions& options : project.connections) {
    if (options.source.type == &type) context.connections[options.name] = options.source;
  }
  context.own_name = std::bind_front(pipelines::OwnName, std::cref(lake));
  context.expand = [&project](const std::string& text) {
    return Environment(project.FileText(".env")).Expand(text);
  };
  return type.OpenAbandonedSlots(context);
}

AbandonedSlotStatus AskAbandonedSlot(const project::Project& project, lake::Lake& lake,
                                     const AbandonedSlot& slot, const std::stop_token& stop) {
  AbandonedSlotStatus status{.slot = slot, .description = slot.Describe()};
  try {
    auto bytes = SlotsOf(project, lake, *slot.type)->RetainedBytes(slot.record, BriefWaits(stop));
    status.is_gone = !bytes;
    status.retained_bytes = bytes.value_or(0);
    status.description += std::format(". It retains {}", FormatBytes(*status.retained_bytes));
  } catch (const Error& error) {
    status.description += std::format(". Its size is unknown: {}", error.what());
  }
  return status;
}

}  // namespace

std::string AbandonedSlot::Describe() const {
  return std::format(
      "no connection reads the replication slot {}{}, which {} used, so its WAL can fill the "
      "source's disk. Run `tarn disconnect {}`",
      record.slot, record.address.empty() ? "" : " at " + record.address, record.connection, name);
}

std::vector<AbandonedSlot> AllAbandonedSlots(const project::Project& project, lake::Lake& lake) {
  std::vector<AbandonedSlot> slots;
  for (const database::SourceType* type : database::SourceTypes()) {
    std::unique_ptr<database::AbandonedSlots> of_type = SlotsOf(project, lake, *type);
    if (!of_type) continue;
    for (database::AbandonedSlot& record : of_type->List())
      slots.push_back({.name = record.connection, .type = type, .record = std::move(record)});
  }
  std::ranges::stable_sort(slots, {},
                           [](const AbandonedSlot& slot) { return slot.record.released; });
  auto taken = project.Names() | std::ranges::to<std::set>();
  for (auto& [name, type, record] : slots) {
    if (taken.contains(name))
      name += "@" + (record.address.empty() ? record.database_id : record.address);
    if (taken.contains(name)) name += "/" + record.slot;
    taken.insert(name);
  }
  return slots;
}

std::vector<AbandonedSlotStatus> AskAbandonedSlots(const project::Project& project,
                                                   lake::Lake& lake, const std::stop_token& stop) {
  std::vector<AbandonedSlot> slots = AllAbandonedSlots(project, lake);
  std::erase_if(slots, [](const AbandonedSlot& slot) { return slot.record.released; });
  std::vector<AbandonedSlotStatus> statuses(slots.size());
  ParallelFor(slots.size(), Bound::kIo, kSourcesAskedAtOnce,
              [&](size_t i) { statuses[i] = AskAbandonedSlot(project, lake, slots[i], stop); });
  return statuses;
}

std::vector<std::string> DropAbandonedSlot(const project::Project& project, lake::Lake& lake,
                                           const AbandonedSlot& slot, const Secret& url) try {
  return SlotsOf(project, lake, *slot.type)->Drop(slot.record, url);
} catch (const Error& error) {
  throw Error(
      error.kind(),
      std::format("cannot drop the replication slot {}: {}", slot.record.slot, error.what()),
      "Give its database's URL with --url, or put the connection back in tarn.yaml. If "
      "that database or the slot no longer exists, add --forget.");
}

void ReleaseAbandonedSlot(const project::Project& project, lake::Lake& lake,
                          const AbandonedSlot& slot) {
  SlotsOf(project, lake, *slot.type)->MarkReleased(slot.record);
}

}  // namespace tarn::service
