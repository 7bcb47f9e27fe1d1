#pragma once

#include <mutex>

#include "project/project.h"
#include "service/result_table.h"
#include "state/runs/pipeline_owners.h"

namespace tarn::service {

// Divides the pipelines among the nodes. The division is stored in the state database, and any
// serving node updates it, so there is no leader. It is only advice: safety comes from leases and
// locks. With a state on SQLite, everything is assigned to this process. Safe to share between
// threads.
class NodeAssignment {
 public:
  // With `serves`, this process gets a share of the pipelines while it stays registered.
  NodeAssignment(const project::Project& project, bool serves);

  // Switches to the pipelines of a reloaded project. Returns false, and changes nothing, if that
  // project has another state database.
  bool Update(const project::Project& project);

  // Registers this node, again if its session has expired. Of and Maintains do that too.
  void Register();

  struct Ownership {
    bool is_mine = true;  // The pipeline is assigned to this node.
    bool is_held_here = false;
    bool is_held_elsewhere = false;
  };
  // The answer may be a fraction of a second old.
  Ownership Of(const std::string& pipeline);

  // Assigns the pipeline to this node, which runs it because its own node did not.
  void Adopt(const std::string& pipeline);

  // A table is maintained on the node that writes it, so that the writer can rebase on a compaction
  // from their shared cache.
  bool Maintains(const state::TableEntry& table);

 private:
  void Refresh();
  bool ReadDivision(state::Catalog& catalog);

  state::StateAddress address_;
  std::vector<std::vector<std::string>> kinds_;  // The names of each kind of pipeline.
  bool serves_;
  std::mutex mutex_;
  std::optional<state::Catalog> catalog_;
  state::LockGuard registration_;
  std::vector<state::Peer> peers_;
  std::string self_;  // This process's name among the peers.
  state::PipelineOwners owners_;
  SteadyClock::time_point refreshed_;
};

// The processes that serve or sync on a shared state, and the pipelines that each runs.
ResultTable ListNodes(const project::Project& project);

}  // namespace tarn::service
