// Recognizes from its syntax tree a query that could meet one of DuckDB's faults. Turns the faulty
// optimizer off until Engine::ResetOptimizers, or else refuses the query.
#pragma once

#include <set>
#include <string>

#include "core/json.h"

namespace tarn::sql {

class Engine;

// The optimizers that are off for every statement, unless the planner finds one to be safe.
std::set<std::string> DisabledByDefault();

// Engine::Parse calls this, so it sees every query, view, model and expectation.
void AvoidFaults(Engine& engine, const Json& tree);

// For a query whose plan ProbePlan will not see. Without the columns' types, this assumes the worst
// about the faults that depend on them.
void AvoidFaultsOfAnyType(Engine& engine, const Json& tree);

// For a query that ProbePlan has failed on: turns off the optimizer that trusts statistics.
void AvoidFaultsOfAnyPlan(Engine& engine);

// ProbePlan calls this with the optimized plan.
void AvoidFaultsOfPlan(Engine& engine, const Json& plan);

// Throws if DuckDB would take the name of this time zone for another zone.
void RequireSoundTimeZone(const std::string& name);

}  // namespace tarn::sql
