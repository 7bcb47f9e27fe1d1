#include "service/sync.h"

#include <algorithm>
#include <format>
#include <thread>

#include "core/log.h"
#include "service/maintenance.h"
#include "service/pipelines.h"
#include "service/sync_result.h"

namespace tarn::service {
namespace {

using pipelines::ConnectionOptions;

constexpr Duration kLeasePollInterval{20};
constexpr Duration kMismatchPause{500};
constexpr int kMostMismatches = 20;
// A shorter sync does better to leave maintenance to its end.
constexpr std::chrono::minutes kMaintenanceDelay{1};
constexpr Duration kFirstBackOff{100};
constexpr Duration kLongestBackOff{5000};
// For a server that was once reached, and does not answer when a sync starts.
constexpr Duration kFirstConnectPatience{3000};

class ConnectionSync {
 public:
  ConnectionSync(lake::Lake& lake, const ConnectionOptions& options, std::string project_digest,
                 const ProgressHandler& on_progress)
      : lake_(lake),
        options_(options),
        project_digest_(std::move(project_digest)),
        on_progress_(on_progress),
        control_(lake.catalog(), options.name) {}

  SyncResult Run() {
    std::optional<catalog::Lease> lease = lake_.catalog().TryLease(options_.name);
    if (!lease) {
      LogNotice(options_.name + ": waiting for the process that is already syncing it");
      if (std::optional<SyncResult> answer = AwaitAnswerOr(lease)) return *answer;
    }
    SyncResult result = SyncAndAnswer(*lease);
    // Once more for those who asked meanwhile. Whoever asks after that takes over.
    if (result.error.empty() && control_.LastOpenRequest() != 0) SyncAndAnswer(*lease);
    return result;
  }

 private:
  // Work done under another tarn.yaml is not what was asked for. `tarn serve` takes up a new one
  // within seconds, and a sync ends.
  std::optional<SyncResult> AwaitAnswerOr(std::optional<catalog::Lease>& lease) {
    for (int mismatches = 0;;) {
      int64_t request = control_.RequestSync();
      std::optional<std::string> answer;
      while (!lease && !answer) {
        std::this_thread::sleep_for(kLeasePollInterval);
        lease = lake_.catalog().TryLease(options_.name);
        answer = control_.ReadAnswer(request);
      }
      if (answer) {
        SyncResult result = Json::parse(*answer);
        if (result.project_digest == project_digest_) return result;
      }
      if (lease) return std::nullopt;
      if (++mismatches == kMostMismatches)
        return SyncResult{.error = "the process that is syncing it runs under another tarn.yaml"};
      std::this_thread::sleep_for(kMismatchPause);
    }
  }

  SyncResult SyncAndAnswer(const catalog::Lease& lease) {
    int64_t last_request = control_.LastOpenRequest();
    pipelines::SyncRecord record;
    if (on_progress_)
      record.on_progress = [&](const pipelines::Progress& progress) {
        on_progress_(options_.name, progress);
      };
    SyncResult result{.project_digest = project_digest_};
    try {
      SyncWithRetries(lease, record);
    } catch (...) {
      result.error = CurrentError().Describe();
    }
    return Conclude(control_, record, std::move(result), last_request);
  }

  // Each try starts from what is committed, which is also how an unknown outcome gets known.
  void SyncWithRetries(const catalog::Lease& lease, pipelines::SyncRecord& record) {
    bool synced_before = !lake_.catalog().ReadCheckpoint(options_.name).empty();
    std::optional<SteadyClock::time_point> failing_since;
    for (Duration back_off = kFirstBackOff;; back_off = std::min(2 * back_off, kLongestBackOff)) {
      auto started = SteadyClock::now();
      int64_t commits = record.commits;
      bool reached_storage = false;
      try {
        lake_.CheckStorage();
        reached_storage = true;
        auto pipeline = OpenPipeline(lake_, lease, options_, record);
        pipeline->Sync();
        return pipeline->Close();
      } catch (...) {
        Error error = CurrentError();
        auto now = SteadyClock::now();
        // A try that got somewhere for a good while is no part of the same outage.
        if (!failing_since || (record.commits > commits && now - started > kLongestBackOff)) {
          failing_since = now;
          back_off = kFirstBackOff;
        }
        Duration patience = options_.retry_for;
        if (reached_storage && !record.connected)
          patience = std::min(patience, synced_before ? kFirstConnectPatience : Duration(0));
        if (!error.retryable() || now + back_off > *failing_since + patience) throw;
        LogWarning(
            std::format("{}: {}; trying again in {}", options_.name, error.what(), back_off));
      }
      std::this_thread::sleep_for(back_off);
    }
  }

  lake::Lake& lake_;
  const ConnectionOptions& options_;
  std::string project_digest_;
  const ProgressHandler& on_progress_;
  catalog::Control control_;
};

}  // namespace

Listing Sync(const project::Project& project, std::span<const std::string> names,
             const ProgressHandler& on_progress) {
  Listing listing{.columns = {"connection", "table", "state", "copied", "changes"}};
  std::vector<ConnectionOptions> connections = project.Connections(names);
  if (connections.empty()) {
    LogNotice(
        "there is nothing to sync: the project has no connections\n  Run `tarn init URL`, or add "
        "one to tarn.yaml.");
    // SQL may have made tables.
    if (!std::filesystem::exists(project.lake.state)) return listing;
  }
  lake::Lake lake(project.lake, catalog::Access::kWrite);
  std::jthread maintenance = MaintainInBackground(project, kMaintenanceDelay);
  std::set<std::string> synced;
  for (const ConnectionOptions& options : connections) {
    if (catalog::Control(lake.catalog(), options.name).ReadSteering().paused.contains("")) {
      LogNotice(std::format("{0} is paused{1}\n  Run `tarn resume {0}`.", options.name,
                            options.intake ? "" : ", and a slot retains WAL meanwhile"));
      continue;
    }
    SyncResult result = ConnectionSync(lake, options, project.digest, on_progress).Run();
    for (const pipelines::TableReport& table : result.tables) {
      listing.rows.push_back(
          {options.name, table.table, table.status, table.copied, table.changes});
      if (!table.error.empty())
        LogError(std::format("{}: {}: {}", options.name, table.source, table.error));
      listing.failed |= !table.error.empty();
      synced.insert(table.table);
    }
    if (!result.error.empty()) LogError(std::format("{}: {}", options.name, result.error));
    listing.failed |= !result.error.empty();
  }
  maintenance = {};
  listing.failed |= !TidyAfterSync(project, lake, synced);
  return listing;
}

}  // namespace tarn::service
