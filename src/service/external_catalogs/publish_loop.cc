#include "service/external_catalogs/publish_loop.h"

#include <set>

#include "core/log.h"
#include "core/threads.h"
#include "service/external_catalogs/glue.h"
#include "service/external_catalogs/snowflake.h"
#include "service/scheduler/change_poll.h"

namespace tarn::service {
namespace {

constexpr Duration kInterval{2000};
constexpr size_t kMostLogged = 10;

using Opener = std::unique_ptr<PublishTarget> (*)(const project::Project&, lake::Lake&,
                                                  const std::stop_token&);

std::vector<Opener> Openers(const project::Project& project) {
  std::vector<Opener> openers;
  if (project.glue) openers.push_back(OpenGlue);
  if (project.snowflake) openers.push_back(OpenSnowflake);
  return openers;
}

// An outage fails every table alike, so only the first few failures are reported.
std::set<std::string> Describe(const std::function<Publisher::Failures()>& run) try {
  std::set<std::string> texts;
  for (const auto& [name, error] : run()) {
    if (texts.size() < kMostLogged) texts.insert(error.Describe());
  }
  return texts;
} catch (...) {
  return {CurrentError().Describe()};
}

void PublishUntilStopped(const std::stop_token& stop, const project::Project& project,
                         Opener open) {
  std::optional<lake::Lake> lake;
  std::optional<Publisher> publisher;
  std::set<std::string> known;
  ChangePoll poll;
  do {
    std::set<std::string> failures = Describe([&] {
      if (!lake) lake.emplace(project.lake, state::Access::kWrite);
      if (!publisher) publisher.emplace(*lake, open(project, *lake, stop));
      if (!known.empty()) return publisher->Run(stop);
      Publisher::Failures failed;
      poll.RunIfDue(lake->catalog(), [&] { failed = publisher->Run(stop); });
      return failed;
    });
    for (const std::string& failure : failures) {
      if (!known.contains(failure) && !stop.stop_requested()) LogError(failure);
    }
    known = std::move(failures);
  } while (Sleep(kInterval, stop));
}

}  // namespace

bool PublishOrLog(const project::Project& project, lake::Lake& lake) {
  bool published = true;
  for (Opener open : Openers(project)) {
    std::set<std::string> failures =
        Describe([&] { return Publisher(lake, open(project, lake, {})).Run(); });
    std::ranges::for_each(failures, LogError);
    published &= failures.empty();
  }
  return published;
}

std::vector<std::jthread> PublishInBackground(const project::Project& project) {
  return Openers(project) | std::views::transform([&](Opener open) {
           return std::jthread(PublishUntilStopped, std::cref(project), open);
         }) |
         std::ranges::to<std::vector>();
}

}  // namespace tarn::service
