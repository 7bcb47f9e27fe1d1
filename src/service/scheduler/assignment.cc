#include "service/scheduler/assignment.h"

#include "state/runs/control_requests.h"

namespace tarn::service {
namespace {

// The longest that a node that joins waits for its share after another has left.
constexpr Duration kLongestSettleTime{30'000};

std::vector<std::string> NamesOf(const auto& pipelines) {
  return pipelines | std::views::transform([](const auto& pipeline) { return pipeline.name; }) |
         std::ranges::to<std::vector>();
}

// The node for a name that is not a pipeline's. It changes only if that node leaves, or to a node
// that joins.
const std::string& NodeByHash(const std::set<std::string>& nodes, const std::string& name) {
  return *std::ranges::max_element(
      nodes, {}, [&](const std::string& node) { return state::HashBits(node + name, 62); });
}

}  // namespace

NodeAssignment::NodeAssignment(const project::Project& project, bool serves)
    : address_(project.lake.state), serves_(serves) {
  Update(project);
}

bool NodeAssignment::Update(const project::Project& project) {
  const state::StateAddress& state = project.lake.state;
  if (state.path != address_.path || state.url.Reveal() != address_.url.Reveal() ||
      state.lease != address_.lease)
    return false;
  std::scoped_lock lock(mutex_);
  kinds_ = {NamesOf(project.connections), NamesOf(project.models), NamesOf(project.transformations),
            NamesOf(project.materializations)};
  refreshed_ = {};
  return true;
}

// Returns whether `owners_` now differs from what is stored.
bool NodeAssignment::ReadDivision(state::Catalog& catalog) {
  state::PipelineOwners stored = ReadOwners(catalog);
  peers_ = catalog.Peers();
  state::ClusterView cluster{.kinds = kinds_, .now_millis = NowMillis()};
  for (const state::Peer& peer : peers_) {
    if (peer.is_self) self_ = peer.name;
    if (!peer.serves) continue;
    cluster.nodes.insert(peer.name);
    for (const std::string& pipeline : std::views::join(kinds_)) {
      if (peer.Holds(state::LeaseName(pipeline))) cluster.holders[pipeline] = peer.name;
    }
  }
  owners_ = Reassigned(stored, cluster, std::min<Duration>(2 * address_.lease, kLongestSettleTime));
  return owners_ != stored;
}

void NodeAssignment::Refresh() {
  if (SteadyClock::now() - refreshed_ < state::kSharedLookInterval) return;
  if (!catalog_) catalog_.emplace(address_, state::Access::kWrite);
  if (catalog_->has_expired()) registration_.reset();
  if (serves_ && !registration_) registration_ = catalog_->RegisterServer();
  state::Catalog& catalog = *catalog_;
  if (ReadDivision(catalog) && serves_) {
    // Reads again under the write lock, so that no node stores an older view over a newer one.
    catalog.database().Transact([&] {
      if (ReadDivision(catalog)) StoreOwners(catalog, owners_);
    });
  }
  refreshed_ = SteadyClock::now();
}

void NodeAssignment::Register() {
  std::scoped_lock lock(mutex_);
  if (address_.is_shared()) Refresh();
}

NodeAssignment::Ownership NodeAssignment::Of(const std::string& pipeline) {
  Ownership ownership;
  if (!address_.is_shared()) return ownership;
  std::scoped_lock lock(mutex_);
  Refresh();
  for (const state::Peer& peer : peers_) {
    (peer.is_self ? ownership.is_held_here : ownership.is_held_elsewhere) |=
        peer.Holds(state::LeaseName(pipeline));
  }
  if (auto owner = owners_.node_of.find(pipeline); owner != owners_.node_of.end()) {
    ownership.is_mine = owner->second == self_;
  } else if (!owners_.nodes.empty()) {
    ownership.is_mine = NodeByHash(owners_.nodes, pipeline) == self_;
  }
  return ownership;
}

void NodeAssignment::Adopt(const std::string& pipeline) {
  if (!address_.is_shared()) return;
  std::scoped_lock lock(mutex_);
  Refresh();
  if (!catalog_) return;
  state::Catalog& catalog = *catalog_;
  refreshed_ = {};
  catalog.database().Transact([&] {
    ReadDivision(catalog);
    owners_.node_of[pipeline] = self_;
    StoreOwners(catalog, owners_);
  });
}

bool NodeAssignment::Maintains(const state::TableEntry& table) {
  Ownership ownership = Of(table.owner.empty() ? table.id : table.owner);
  return ownership.is_held_here || (ownership.is_mine && !ownership.is_held_elsewhere);
}

ResultTable ListNodes(const project::Project& project) {
  if (!project.lake.state.is_shared())
    throw Error(ErrorKind::kUsage, "the state database is a file, so there is only this machine",
                "Set `lake.state` to a PostgreSQL URL, and run `tarn move-state`.");
  ResultTable output{.columns = {"name", "serves", "pipelines"}};
  state::Catalog catalog(project.lake.state, state::Access::kRead);
  for (const state::Peer& peer : catalog.Peers()) {
    std::vector<std::string> pipelines = project.Names();
    std::erase_if(pipelines, [&](const auto& name) { return !peer.Holds(state::LeaseName(name)); });
    if (peer.serves || !pipelines.empty())
      output.rows.push_back({peer.name, peer.serves, pipelines});
  }
  return output;
}

}  // namespace tarn::service
