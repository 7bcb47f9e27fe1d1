#pragma once

#include <map>
#include <string>
#include <vector>

#include "access/network.h"
#include "core/secret.h"
#include "core/time.h"
#include "storage/options.h"

namespace tarn::spark {

// Where a run's catalog listens.
struct Address {
  std::string listen = "127.0.0.1";
  std::string host;  // As the cluster reaches it, if that is not `listen`.
  int port = 0;      // The first to try. 0 takes any.
  std::string certificate;
  std::string key;
  std::vector<access::Network> allow_networks;  // With none, all.
};

// docs/spark.md describes each.
struct Options {
  std::string master;
  std::string deploy_mode = "client";
  std::string submit = "spark-submit";
  std::vector<std::string> jars;
  std::vector<std::string> packages;
  std::map<std::string, Secret> conf;
  std::vector<Secret> secrets;  // To be kept out of what Spark prints.
  Duration timeout = std::chrono::hours(6);
  Address catalog;
  CloudOptions clouds;
};

}  // namespace tarn::spark
