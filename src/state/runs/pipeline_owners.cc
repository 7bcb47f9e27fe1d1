#include "state/runs/pipeline_owners.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "state/runs/alert_state.h"

namespace tarn::state {

TARN_DEFINE_JSON(PipelineOwners, node_of, nodes, has_newcomer, left_millis)

namespace {

// The owners are a watch of no pipeline. Watches are not journaled, and a restored state has no use
// for the names of former nodes.
constexpr const char* kOwnersTopic = "owners";

// The pipelines of one node.
struct NodeShare {
  std::string node;
  std::vector<std::vector<std::string>> kinds;
  size_t total = 0;

  void Add(size_t kind, std::string pipeline) {
    kinds[kind].push_back(std::move(pipeline));
    ++total;
  }
  void GiveOne(size_t kind, NodeShare& to) {
    to.Add(kind, std::move(kinds[kind].back()));
    kinds[kind].pop_back();
    --total;
  }
};

auto LoadOf(size_t kind) {
  return
      [kind](const NodeShare& share) { return std::pair(share.kinds[kind].size(), share.total); };
}

// Afterwards any two nodes differ by at most one pipeline, both in each kind and in all.
void EvenOut(std::vector<NodeShare>& shares) {
  for (size_t kind = 0; kind < shares.front().kinds.size(); ++kind) {
    for (;;) {
      auto [least, most] = std::ranges::minmax_element(shares, {}, LoadOf(kind));
      if (most->kinds[kind].size() <= least->kinds[kind].size() + 1) break;
      most->GiveOne(kind, *least);
    }
  }
  for (;;) {
    auto [least, most] = std::ranges::minmax_element(shares, {}, &NodeShare::total);
    if (most->total <= least->total + 1) return;
    size_t kind = 0;
    while (most->kinds[kind].size() <= least->kinds[kind].size()) ++kind;
    most->GiveOne(kind, *least);
  }
}

std::vector<NodeShare> SharesOf(const PipelineOwners& owners, const ClusterView& cluster) {
  std::vector<NodeShare> shares;
  shares.reserve(cluster.nodes.size());
  for (const std::string& node : cluster.nodes)
    shares.push_back({node, std::vector<std::vector<std::string>>(cluster.kinds.size())});
  std::vector<std::pair<size_t, std::string>> unassigned;
  for (size_t kind = 0; kind < cluster.kinds.size(); ++kind) {
    for (const std::string& pipeline : cluster.kinds[kind]) {
      const auto& known = owners.node_of.contains(pipeline) ? owners.node_of : cluster.holders;
      if (auto node = known.find(pipeline); node != known.end()) {
        std::ranges::find(shares, node->second, &NodeShare::node)->Add(kind, pipeline);
      } else {
        unassigned.emplace_back(kind, pipeline);
      }
    }
  }
  for (const auto& [kind, pipeline] : unassigned)
    std::ranges::min_element(shares, {}, LoadOf(kind))->Add(kind, pipeline);
  return shares;
}

}  // namespace

PipelineOwners Reassigned(PipelineOwners owners, const ClusterView& cluster, Duration settle_time) {
  auto serves = [&](const std::string& node) { return cluster.nodes.contains(node); };
  auto stayed = static_cast<size_t>(std::ranges::count_if(owners.nodes, serves));
  if (stayed < owners.nodes.size()) owners.left_millis = stayed > 0 ? cluster.now_millis : 0;
  owners.has_newcomer |= stayed < cluster.nodes.size();
  owners.nodes = cluster.nodes;
  // The entry of a pipeline that `cluster` lacks stays, since another node may have a newer
  // project.
  std::erase_if(owners.node_of, [&](const auto& entry) { return !serves(entry.second); });
  if (cluster.nodes.empty()) return owners;

  std::vector<NodeShare> shares = SharesOf(owners, cluster);
  if (owners.has_newcomer &&
      std::abs(cluster.now_millis - owners.left_millis) >= settle_time.count()) {
    EvenOut(shares);
    owners.has_newcomer = false;
  }
  for (const NodeShare& share : shares) {
    for (const std::string& pipeline : std::views::join(share.kinds))
      owners.node_of[pipeline] = share.node;
  }
  return owners;
}

PipelineOwners ReadOwners(Catalog& catalog) {
  std::string text = ReadWatches(catalog, "")[kOwnersTopic];
  return text.empty() ? PipelineOwners() : Json::parse(text).get<PipelineOwners>();
}

void StoreOwners(Catalog& catalog, const PipelineOwners& owners) {
  SetWatch(catalog, "", kOwnersTopic, Json(owners).dump());
}

}  // namespace tarn::state
