#include "project/spark_section.h"

#include <algorithm>
#include <format>
#include <regex>

namespace tarn::project {
namespace {

constexpr size_t kLongestSparkUrl = 300;

void RefuseSpark(const Section& section) {
  for (const Section& place : {section, section.Child("compaction", {})}) {
    if (place.Has("engine") && place.Require("engine") == "spark")
      throw place.Problem("engine", "the project names no cluster",
                          "Add a section like `spark: {master: spark://host:7077}`.");
  }
}

void RefuseSparkAnywhere(const Section& root) {
  for (const char* kind : {"connections", "models"}) {
    Section all = root.Child(kind, {});
    for (const std::string& name : all.keys()) {
      Section own = all.Child(name, {});
      RefuseSpark(own);
      Section tables = own.Child("tables", {});
      for (const std::string& table : tables.keys()) RefuseSpark(tables.Child(table, {}));
    }
  }
}

void ReadCluster(const Section& section, spark::Options& options) {
  const std::string& master = options.master = section.Require("master");
  bool is_managed = master == "yarn" || master.starts_with("k8s://");
  if (!is_managed && !master.starts_with("spark://") && master != "local" &&
      !master.starts_with("local["))
    throw section.Problem("master", "is not a master of Spark's",
                          "Write it like spark://host:7077, yarn or k8s://https://host:6443.");
  if (section.Has("deploy_mode"))
    options.deploy_mode = section.Choose("deploy_mode", {"client", "cluster"});
  if (options.deploy_mode == "client") return;
  if (!is_managed)
    throw section.Problem("deploy_mode", "only YARN and Kubernetes run a Python driver themselves",
                          "Choose `client`.");
  if (!section.Has("catalog_url"))
    throw section.Problem("deploy_mode", "a driver in the cluster must be able to reach Tarn",
                          "Set `catalog_url`, like http://tarn.internal:8190.");
}

void ReadPrograms(const Section& section, const std::filesystem::path& folder,
                  spark::Options& options) {
  section.Read("submit", options.submit);
  if (options.submit.empty() || options.submit.contains('/'))
    options.submit = section.ReadPath("submit", folder, "");
  if (section.Has("jars")) options.jars = section.ReadSome("jars");
  for (std::string& jar : options.jars) {
    if (!jar.contains(":/")) jar = (folder / jar).lexically_normal();
  }
  if (section.Has("packages")) options.packages = section.ReadSome("packages");
  for (const std::string& package : options.packages) {
    if (std::ranges::count(package, ':') != 2)
      throw section.Problem("packages", std::format("cannot read `{}`", package),
                            "Write it like group:artifact:version.");
  }
}

void ReadConf(const Section& section, spark::Options& options) {
  Section conf = section.Child("conf", {});
  for (const std::string& name : conf.keys()) {
    if (!name.starts_with("spark."))
      throw conf.Problem(name, "is not a setting of Spark's, which all begin with `spark.`");
    if (name == "spark.master" || name == "spark.submit.deployMode")
      throw conf.Problem(name, "is set by `master` and `deploy_mode`");
    conf.Read(name, options.conf[name]);
    for (std::string& value : conf.Variables(name)) options.secrets.emplace_back(std::move(value));
  }
}

spark::Address ReadCatalogAddress(const Section& section, const ServeOptions& serve) {
  spark::Address address;
  if (!section.Has("catalog_url")) {
    if (section.Has("listen")) throw section.Problem("listen", "needs `catalog_url`");
    return address;
  }
  static const std::regex kUrl(R"((https?)://([\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?/?)");
  std::string url = section.Require("catalog_url");
  std::smatch parts;
  if (url.size() > kLongestSparkUrl || !std::regex_match(url, parts, kUrl) ||
      (parts[3].matched && std::stoi(parts[3]) > UINT16_MAX))
    throw section.Problem("catalog_url", "must be a URL with only a host and a port",
                          "Write it like http://tarn.internal:8190.");
  address.host = parts[2];
  if (parts[3].matched) address.port = std::stoi(parts[3]);
  address.listen = serve.http_host;
  section.Read("listen", address.listen);
  address.allow_networks = serve.allow_networks;
  if (parts[1] == "http") return address;
  if (serve.certificate.empty()) throw section.Problem("catalog_url", "https needs `serve.tls`");
  address.certificate = serve.certificate;
  address.key = serve.key;
  return address;
}

}  // namespace

std::optional<spark::Options> ReadSpark(const Section& root, const Project& project) {
  if (!root.Has("spark")) {
    RefuseSparkAnywhere(root);
    return std::nullopt;
  }
  Section section = root.Child("spark", {"master", "deploy_mode", "submit", "jars", "packages",
                                         "conf", "catalog_url", "listen", "timeout"});
  spark::Options options;
  ReadCluster(section, options);
  ReadPrograms(section, project.folder, options);
  ReadConf(section, options);
  options.catalog = ReadCatalogAddress(section, project.serve);
  section.Read("timeout", options.timeout);
  if (options.timeout < std::chrono::seconds(1))
    throw section.Problem("timeout", "must be at least 1s");
  options.clouds = project.lake.clouds;
  return options;
}

}  // namespace tarn::project
