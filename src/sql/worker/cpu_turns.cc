#include "sql/worker/cpu_turns.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>

namespace tarn::sql {

std::vector<bool> ChooseRunning(std::span<const CpuDemand> statements, int cores) {
  auto order = std::views::iota(size_t{0}, statements.size()) | std::ranges::to<std::vector>();
  std::ranges::stable_sort(order, {}, [&](size_t at) { return statements[at].ran; });
  struct User {
    int statements = 0;
    SteadyClock::time_point last_ran;
  };
  std::map<std::string_view, User> users;
  std::vector<int> ranks(statements.size());
  for (size_t at : order) {
    if (statements[at].threads == 0) continue;
    User& user = users[statements[at].user];
    ranks[at] = user.statements++;
    user.last_ran = std::max(user.last_ran, statements[at].last_ran);
  }
  std::ranges::stable_sort(order, {}, [&](size_t at) {
    return std::tuple(ranks[at], users[statements[at].user].last_ran);
  });

  std::vector<bool> runs(statements.size());
  int threads = 0;
  for (size_t at : order) {
    runs[at] = statements[at].threads == 0 || threads < 2 * cores;
    if (runs[at]) threads += std::min(statements[at].threads, cores);
  }
  return runs;
}

}  // namespace tarn::sql
