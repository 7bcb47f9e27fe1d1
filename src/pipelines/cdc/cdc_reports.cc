// The part of CdcPipeline that logs its plans and reports its progress.
#include <format>

#include "core/log.h"
#include "core/threads.h"
#include "pipelines/cdc/cdc_pipeline.h"

namespace tarn::pipelines {
namespace {

constexpr Duration kCopyReportInterval{1000};

}  // namespace

void CdcPipeline::RecordSlot() {
  // This check comes first, so that a slot which cannot be created is never recorded.
  if (options_.source.streams) source_->RequireStreaming();
  source_->RecordSlot(SlotStoreOf(lake_.catalog(), *options_.source.type), options_.name,
                      /*released=*/false);
}

void CdcPipeline::LogPlan(const TablePlan& plan) {
  const TableState& state = plan.state;
  if (!plan.notice.empty())
    lifecycle_.LogOnce(LogNotice, std::format("{}: {}", state.source, plan.notice));
  if (!plan.warning.empty())
    lifecycle_.LogWhileTrue(LogWarning, std::format("{}: {}", state.source, plan.warning));
  if (plan.action == Action::kCopy)
    lifecycle_.LogOnce(LogNotice,
                       std::format("{} is copied again, because {}", state.source, plan.reason));
  if (plan.action == Action::kCreate && state.dropped_mapping)
    lifecycle_.LogOnce(LogNotice, std::format("{} was dropped from the lake, and is copied again. "
                                              "To stop syncing it, put {} in `exclude`",
                                              state.target.ToString(), state.source));
  if (plan.action == Action::kStop || plan.action == Action::kRename)
    lifecycle_.LogOnce(LogNotice, std::format("{}: {}", state.source, plan.reason));
  if (const auto& mapping = state.mapping;
      mapping && mapping->layout.properties.version3 &&
      mapping->layout.properties.deletes == lake::Deletes::kPosition) {
    lifecycle_.LogWhileTrue(
        LogWarning,
        std::format("{} keeps its deletion vectors, because Iceberg cannot go back from format v3",
                    state.source));
  }
  if (state.copy && plan.table && !plan.table->obstacle.empty()) {
    lifecycle_.LogWhileTrue(LogNotice, std::format("{} is polled instead of streamed, because {}",
                                                   state.source, plan.table->obstacle));
  }
}

void CdcPipeline::LogSystemTables(const std::map<std::string, std::string>& reasons) {
  if (reasons.empty()) return;
  lifecycle_.LogOnce(
      LogNotice,
      std::format(
          "tables of extensions and platforms are left out, such as {}. `tarn plan` lists them",
          reasons.begin()->first));
}

void CdcPipeline::ReportCopies() {
  if (SteadyClock::now() - copies_reported_ < kCopyReportInterval || (caught_up() && !copying()))
    return;
  CopyNotes notes;
  if (std::optional<std::string> blocker = caught_up() ? std::nullopt : source_->StreamBlocker()) {
    lifecycle_.LogWhileTrue(LogNotice, *blocker);
    notes[""] = *blocker;
  }
  for (const SyncedTable* active : tables_.active()) {
    const SyncedTable& table = *active;
    const TableState& state = table.state();
    if (!table.job()) continue;
    std::string& note = notes[state.source];
    if (table.copy_phase() == CopyPhase::kAwaitingLog)
      note = "its rows are read, and wait to be merged";
    if (table.copy_phase() != CopyPhase::kReading || table.job()->copy().rows() > 0) continue;
    if (std::optional<std::string> blocker = source_->CopyBlocker(Required(state.copy).shape))
      note = "the copy waits for " + *blocker;
  }
  record_.copy_notes = std::move(notes);
  copies_reported_ = SteadyClock::now();
}

void CdcPipeline::ReportWait(const std::string& wait) {
  ThrowIfStopped(stop_);
  lifecycle_.LogOnce(LogNotice, wait);
  record_.copy_notes = CopyNotes{{"", wait}};
  if (record_.on_progress) record_.on_progress({.activity = "creating the replication slot"});
}

void CdcPipeline::ReportProgress() {
  if (!record_.on_progress) return;
  ReportCopies();
  Progress progress{.rows = reported_rows_};
  double expected = 0;
  int copies = 0;
  for (const SyncedTable* active : tables_.active()) {
    const SyncedTable& table = *active;
    progress.rows += table.uncommitted_changes();
    if (!table.job()) continue;
    const TableCopy& copy = table.job()->copy();
    if (copies++ == 0) progress.activity = "copying " + table.state().source;
    progress.rows += copy.rows();
    progress.fraction += static_cast<double>(copy.rows());
    expected += static_cast<double>(std::max(copy.estimated_rows(), copy.rows()));
  }
  if (copies > 1) progress.activity += std::format(" and {} more", copies - 1);
  if (copies == 0) {
    progress.activity = "reading changes";
    progress.fraction = FractionRead(start_, position(), target_);
  }
  progress.fraction /= std::max(expected, 1.0);
  record_.on_progress(progress);
}

}  // namespace tarn::pipelines
