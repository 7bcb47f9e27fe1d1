#include "service/glue.h"

#include <algorithm>
#include <format>

#include "catalog/publications.h"
#include "clients/http_client.h"
#include "core/json_members.h"
#include "core/log.h"
#include "core/text.h"
#include "core/threads.h"
#include "iceberg/updates.h"
#include "storage/aws.h"
#include "storage/clouds.h"

namespace tarn::service {
namespace {

using catalog::TableName;

constexpr Duration kInterval{2000};
constexpr Duration kPatience = std::chrono::minutes(1);
constexpr const char* kLakeParameter = "tarn_lake_id";

// Only for display: engines take the schema from the metadata.
std::string HiveType(const Json& type) {
  static const std::map<std::string, std::string> kNames = {
      {"boolean", "boolean"},     {"int", "int"},
      {"long", "bigint"},         {"float", "float"},
      {"double", "double"},       {"date", "date"},
      {"timestamp", "timestamp"}, {"timestamptz", "timestamp"},
      {"binary", "binary"}};
  if (type.is_string()) {
    std::string name = type;
    std::erase(name, ' ');
    if (name.starts_with("decimal")) return name;
    return kNames.contains(name) ? kNames.at(name) : "string";
  }
  if (type["type"] == "list") return std::format("array<{}>", HiveType(type["element"]));
  if (type["type"] == "map")
    return std::format("map<{},{}>", HiveType(type["key"]), HiveType(type["value"]));
  std::vector<std::string> members;
  for (const Json& field : type["fields"])
    members.push_back(Text(field, "name") + ":" + HiveType(field["type"]));
  return std::format("struct<{}>", Join(members, ","));
}

TableName GlueName(const TableName& name) {
  TableName plain{AsciiLower(name.name_space), AsciiLower(name.name)};
  std::ranges::replace(plain.name_space, catalog::kLevelSeparator, '_');
  return plain;
}

class Publisher {
 public:
  Publisher(const project::Project& project, lake::Lake& lake)
      : lake_(lake),
        options_(Required(project.glue)),
        s3_(project.lake.clouds.s3),
        published_(lake.catalog(), std::format("glue {} {} {}", options_.region, options_.endpoint,
                                               options_.catalog_id)) {}

  // A failure stops only its table, unless Glue cannot be reached. Returns the failures.
  std::vector<std::string> Run() {
    catalog::Hold duty = lake_.catalog().locks().Take("", catalog::Duty::kPublishing, kPatience);
    if (!duty) return {"cannot publish to Glue: another process does not finish doing so"};
    std::vector<std::string> failures;
    bool reachable = true;
    auto attempt = [&](const TableName& name, const std::function<void()>& step) {
      try {
        if (reachable) step();
      } catch (...) {
        Error error = CurrentError();
        reachable = !error.retryable();
        failures.push_back(
            error.Within(std::format("cannot publish {} to Glue", name.ToString())).Describe());
      }
    };
    std::map<TableName, std::string> published = published_.All();
    std::set<TableName> wanted;
    // So that no engine's table can take the name of a synced one, or of one that is named plainly.
    std::vector<catalog::TableEntry> entries = lake_.catalog().Tables();
    std::ranges::stable_sort(entries, {}, [](const catalog::TableEntry& entry) {
      return std::pair(entry.owner.empty(), GlueName(entry.name) != entry.name);
    });
    for (const catalog::TableEntry& entry : entries) {
      TableName name = GlueName(entry.name);
      bool first = wanted.insert(name).second;
      attempt(entry.name, [&] {
        Demand(first, "another table has its name there");
        if (published[name] != entry.metadata_location) Put(name, entry);
      });
    }
    for (const TableName& name : std::views::keys(published)) {
      if (!wanted.contains(name)) attempt(name, [&] { Withdraw(name); });
    }
    return failures;
  }

 private:
  // Null if what it names does not exist.
  Json Call(const std::string& action, Json request) {
    if (!keys_) keys_ = FindAwsKeys(Required(ParseAddress(lake_.files().root)), s3_);
    AwsKeys keys = keys_();
    std::string region = options_.region.empty() ? keys.region : options_.region;
    std::string endpoint = OrEnvironment(OrEnvironment(options_.endpoint, "AWS_ENDPOINT_URL_GLUE"),
                                         "AWS_ENDPOINT_URL");
    if (endpoint.empty())
      endpoint = std::format("https://glue.{}.amazonaws.com{}", region,
                             region.starts_with("cn-") ? ".cn" : "");
    if (!options_.catalog_id.empty()) request["CatalogId"] = options_.catalog_id;
    HttpCall call{
        .url = endpoint,
        .headers = {"Content-Type: application/x-amz-json-1.1", "X-Amz-Target: AWSGlue." + action},
        .body = request.dump(),
        .aws_scope = region + ":glue",
        .aws_keys = Secret(keys.access_key_id.Reveal() + ":" + keys.secret_access_key.Reveal())};
    if (!keys.session_token.empty())
      call.headers.push_back("X-Amz-Security-Token: " + keys.session_token.Reveal());
    HttpAnswer answer = Send(call);
    if (answer.ok()) return answer.body.empty() ? Json::object() : ParseJson(answer.body);
    if (action.starts_with("Get") && answer.body.contains("EntityNotFoundException"))
      return nullptr;
    // Not its message, which may repeat the signed request and so the session's token.
    Json fault = Json::parse(answer.body, nullptr, /*allow_exceptions=*/false);
    std::string type = fault.is_object() ? fault.value("__type", "") : "";
    throw Error(answer.status >= 500 || type.contains("Throttling") ? ErrorKind::kTransient
                                                                    : ErrorKind::kDenied,
                std::format("{} answers {} {}", action, answer.status, type),
                answer.status >= 500
                    ? ""
                    : std::format("Check that Tarn's credentials have glue:{}.", action));
  }

  Json Get(const TableName& name) {
    Json found = Call("GetTable", {{"DatabaseName", name.name_space}, {"Name", name.name}});
    return found.is_null() ? found : found.at("Table");
  }

  bool IsOurs(Json table) const { return table["Parameters"][kLakeParameter] == lake_.id(); }

  Json Describe(const TableName& name, const catalog::TableEntry& entry) const {
    Json metadata = iceberg::ParseTable(lake_.files().storage.Read(entry.metadata_location));
    Json columns = Json::array();
    for (const Json& schema : metadata["schemas"]) {
      if (schema.at("schema-id") != metadata["current-schema-id"]) continue;
      for (const Json& field : schema["fields"])
        columns.push_back(
            {{"Name", AsciiLower(Text(field, "name"))}, {"Type", HiveType(field["type"])}});
    }
    return {{"Name", name.name},
            {"TableType", "EXTERNAL_TABLE"},
            {"Parameters",
             {{"table_type", "ICEBERG"},
              {"metadata_location", entry.metadata_location},
              {kLakeParameter, lake_.id()}}},
            {"StorageDescriptor", {{"Location", metadata["location"]}, {"Columns", columns}}}};
  }

  void Put(const TableName& name, const catalog::TableEntry& entry) {
    Json request = {{"DatabaseName", name.name_space}, {"TableInput", Describe(name, entry)}};
    if (Json table = Get(name); table.is_null()) {
      if (Call("GetDatabase", {{"Name", name.name_space}}).is_null())
        Call("CreateDatabase", {{"DatabaseInput", {{"Name", name.name_space}}}});
      published_.Set(name, "");  // So that it is withdrawn even if this process dies now.
      Call("CreateTable", request);
    } else {
      Demand(IsOurs(table), "Glue has a table of that name that this lake did not make");
      request["SkipArchive"] = true;  // Glue limits the versions of an account's tables.
      Call("UpdateTable", request);
    }
    published_.Set(name, entry.metadata_location);
  }

  void Withdraw(const TableName& name) {
    if (IsOurs(Get(name)))
      Call("DeleteTable", {{"DatabaseName", name.name_space}, {"Name", name.name}});
    published_.Remove(name);
  }

  lake::Lake& lake_;
  project::GlueOptions options_;
  S3Options s3_;
  catalog::Publications published_;
  std::function<AwsKeys()> keys_;
};

}  // namespace

bool PublishOrLog(const project::Project& project, lake::Lake& lake) {
  if (!project.glue) return true;
  std::vector<std::string> failures = Publisher(project, lake).Run();
  std::ranges::for_each(failures, LogError);
  return failures.empty();
}

std::jthread PublishInBackground(const project::Project& project) {
  return std::jthread([&project](const std::stop_token& stop) {
    std::optional<lake::Lake> lake;
    std::optional<Publisher> publisher;
    std::vector<std::string> known;
    do {
      std::vector<std::string> failures;
      try {
        if (!publisher)
          publisher.emplace(project, lake.emplace(project.lake, catalog::Access::kWrite));
        failures = publisher->Run();
      } catch (...) {
        failures = {CurrentError().Within("cannot publish to Glue").Describe()};
      }
      for (const std::string& failure : failures) {
        if (!std::ranges::contains(known, failure)) LogError(failure);
      }
      known = std::move(failures);
    } while (Sleep(kInterval, stop));
  });
}

}  // namespace tarn::service
