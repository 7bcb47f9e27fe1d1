// Decides which serving node runs each pipeline, and stores that for all nodes to read.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "state/catalog.h"

namespace tarn::state {

struct PipelineOwners {
  std::map<std::string, std::string> node_of;  // By pipeline.
  std::set<std::string> nodes;                 // The serving nodes at the last change.
  bool has_newcomer = false;                   // A node has joined, and has yet to get its share.
  int64_t left_millis = 0;                     // When a node last left, if another stayed.

  bool operator==(const PipelineOwners&) const = default;
};

struct ClusterView {
  std::set<std::string> nodes;                  // The serving nodes.
  std::vector<std::vector<std::string>> kinds;  // The pipelines, with one list for each kind.
  std::map<std::string, std::string> holders;   // The serving node that has a pipeline's lease.
  int64_t now_millis = 0;
};

// Brings `owners` up to date. A pipeline stays with its node while that node serves. One that has
// no node goes to the node with the fewest of its kind. The exception is a node that joins, which
// gets the fewest pipelines that make the shares even. That waits until no node has left for
// `settle_time`, since in a rolling restart the next node to stop hands its share over anyway.
PipelineOwners Reassigned(PipelineOwners owners, const ClusterView& cluster, Duration settle_time);

PipelineOwners ReadOwners(Catalog& catalog);
void StoreOwners(Catalog& catalog, const PipelineOwners& owners);

}  // namespace tarn::state
