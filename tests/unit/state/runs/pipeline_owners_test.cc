#include "state/runs/pipeline_owners.h"

#include <gtest/gtest.h>

#include <format>

namespace tarn::state {
namespace {

class PipelineOwnersTest : public testing::Test {
 protected:
  static constexpr Duration kSettleTime{30'000};

  PipelineOwnersTest() {
    cluster.kinds.resize(2);
    for (int i = 0; i < 12; ++i) {
      cluster.kinds[0].push_back(std::format("connection{}", i));
      cluster.kinds[1].push_back(std::format("model{}", i));
    }
    Update({"a", "b", "c", "d"});
  }

  // Returns the number of pipelines that have moved, by the node that they have left.
  std::map<std::string, int> Update(std::set<std::string> nodes, int64_t later_millis = 1000) {
    cluster.nodes = std::move(nodes);
    cluster.now_millis += later_millis;
    PipelineOwners before = std::exchange(owners, Reassigned(owners, cluster, kSettleTime));
    EXPECT_EQ(Reassigned(owners, cluster, kSettleTime), owners);
    std::map<std::string, int> moves;
    for (const auto& [pipeline, node] : before.node_of) {
      if (owners.node_of.at(pipeline) != node) ++moves[node];
    }
    return moves;
  }

  std::multiset<int> Shares(std::string_view prefix = "") const {
    std::map<std::string, int> counts;
    for (const std::string& node : cluster.nodes) counts[node] = 0;
    for (const auto& [pipeline, node] : owners.node_of)
      counts[node] += pipeline.starts_with(prefix) ? 1 : 0;
    return counts | std::views::values | std::ranges::to<std::multiset>();
  }

  using Moves = std::map<std::string, int>;

  ClusterView cluster{.now_millis = 1'000'000};
  PipelineOwners owners;
};

TEST_F(PipelineOwnersTest, OnlyThePipelinesOfALostNodeMove) {
  EXPECT_EQ(Update({"a", "c", "d"}), (Moves{{"b", 6}}));
  EXPECT_EQ(Shares("connection"), (std::multiset{4, 4, 4}));
  EXPECT_EQ(Shares(), (std::multiset{8, 8, 8}));
  EXPECT_EQ(Update({"a", "c", "d"}, 60'000), Moves{});
}

TEST_F(PipelineOwnersTest, ANodeThatJoinsGetsItsShareAndNothingElseMoves) {
  PipelineOwners before = owners;
  Update({"a", "b", "c", "d", "e"});
  EXPECT_EQ(Shares("connection"), (std::multiset{2, 2, 2, 3, 3}));
  EXPECT_EQ(Shares(), (std::multiset{4, 5, 5, 5, 5}));
  for (const auto& [pipeline, node] : owners.node_of)
    EXPECT_TRUE(node == "e" || node == before.node_of.at(pipeline)) << pipeline;
}

TEST_F(PipelineOwnersTest, ARollingRestartTakesNoPipelineFromARunningNodeUntilItHasEnded) {
  std::set<std::string> nodes = cluster.nodes;
  for (const std::string node : {"a", "b", "c", "d"}) {
    nodes.erase(node);
    Moves moves = Update(nodes, 10'000);
    EXPECT_TRUE(moves.size() == 1 && moves.contains(node));
    nodes.insert(node + "2");
    EXPECT_EQ(Update(nodes), Moves{});
  }
  Update(nodes, kSettleTime.count());
  EXPECT_EQ(Shares(), (std::multiset{6, 6, 6, 6}));
}

TEST_F(PipelineOwnersTest, NodesThatStartAfterAFullStopGetTheirSharesAtOnce) {
  Update({"e"});
  EXPECT_EQ(Update({"e", "f"}), (Moves{{"e", 12}}));
}

TEST_F(PipelineOwnersTest, AChangedProjectMovesNothing) {
  cluster.kinds[1].resize(1);
  cluster.kinds[0].emplace_back("new");
  cluster.holders["new"] = "c";
  EXPECT_EQ(Update(cluster.nodes), Moves{});
  EXPECT_EQ(owners.node_of.at("new"), "c");
}

}  // namespace
}  // namespace tarn::state
