#include "pipelines/table/table_state.h"

namespace tarn::pipelines {
namespace {

constexpr auto kWatermarkKey = std::to_array<StoredKey>({{"watermark", "horizon"}});
constexpr auto kTableKeys = std::to_array<StoredKey>({{"source_id", "oid"},
                                                      {"watermark", "horizon"},
                                                      {"cleanup.purge_values", "purge"},
                                                      {"cleanup.purge_history", "purge_history"},
                                                      {"cleanup.copy_files", "sweep_hidden"}});

}  // namespace

TARN_DEFINE_JSON_WITH_KEYS(Chunk, kWatermarkKey, range, watermark, file_list)
TARN_DEFINE_JSON(CopyState, id, shape, mapping, log_continues, chunks, log, log_predates_erasure)
TARN_DEFINE_JSON_WITH_KEYS(TableState, kTableKeys, id, source, source_id, target, location, status,
                           note, copied_at, shape, mapping, former, former_until, watermark, copy,
                           private_as, discard_history, dropped_mapping, erasure_epoch,
                           erasures_from, violations, is_rereading, dropped_rows, drop_digest,
                           inherited, view_inputs, found_paths, awaited_paths, cleanup.purge_values,
                           cleanup.purge_history, cleanup.copy_files)

void TableState::Enter(Status next, std::string reason) {
  Invariant(next != Status::kDisconnected, "no table is stored as disconnected");
  Invariant(next != Status::kIgnored || !mapping, "an ignored table has no lake table");
  if (next != Status::kCopying && next != Status::kPolled) DropCopy();
  // A table that has left kPolled returns only through a full copy.
  if (next != Status::kPolled) watermark.reset();
  status = next;
  note = std::move(reason);
}

void TableState::DropCopy() {
  cleanup.copy_files |= copy.has_value();
  copy.reset();
}

void TableState::SetMapping(Mapping committed) {
  mapping = std::move(committed);
  dropped_mapping.reset();
}

}  // namespace tarn::pipelines
