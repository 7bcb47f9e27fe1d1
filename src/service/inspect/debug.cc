#include <unistd.h>

#include <format>

#include "core/crypto.h"
#include "service/definitions/pipeline_definition.h"
#include "service/erasure/subject_tables.h"
#include "service/inspect/inspection.h"
#include "service/inspect/spark_check.h"
#include "service/operations/abandoned_slots.h"
#include "state/db/postgres_schema.h"

namespace tarn::service {
namespace {

using Result = Finding::Result;

// For a path that does not exist yet, checks the nearest folder that does. Returns what it checked.
std::filesystem::path RequireWritable(std::filesystem::path path, bool is_folder) {
  for (; !std::filesystem::exists(path); is_folder = true) path = path.parent_path();
  if (is_folder && !std::filesystem::is_directory(path))
    throw SystemError(ENOTDIR, "write to " + path.string());
  if (::access(path.c_str(), R_OK | W_OK) != 0)
    throw SystemError(errno, "write to " + path.string());
  return path;
}

void CheckState(const lake::LakeOptions& options, Checks& checks) {
  checks.Try("lake", "state", [&] {
    RequireWritable(options.state.path, /*is_folder=*/false);
    if (options.state.is_shared()) {
      RequireUsable(options.state);
      if (!IsRemote(options.storage)) {
        return checks.Add("lake", {.check = "state",
                                   .result = Result::kWarning,
                                   .detail = "the state is shared, but the storage is a folder. "
                                             "Every node must have it mounted at " +
                                             options.storage});
      }
    }
    if (options.state.is_shared() || !IsRemote(options.storage))
      return checks.Add("lake", {.check = "state", .detail = options.state.Title()});
    checks.Add("lake", {.check = "state",
                        .result = Result::kWarning,
                        .detail = std::format(
                            "the storage is remote, but the state is the local file {}. If this "
                            "machine is lost, `tarn restore` needs the lake's key for the secrets: "
                            "keep a copy of TARN_KEY elsewhere.",
                            options.state.Title())});
  });
}

// Reports on the write of the file at `location`, and then reads, lists and deletes it.
void ProbeStorage(const Storage& storage, const std::string& root, const std::string& location,
                  const std::optional<Error>& unwritten, Checks& checks) {
  std::string folder = location.substr(0, location.rfind('/'));
  auto probe = [&](const std::string& check, const std::function<bool()>& works) {
    return checks.Try("lake", check, [&] {
      if (!works())
        throw Error(ErrorKind::kInvalidInput,
                    "the storage accepted the request, but did not carry it out");
      checks.Add("lake", {.check = check, .detail = root});
    });
  };
  probe("write", [&] {
    if (unwritten) throw Error(*unwritten);
    return true;
  });
  // If only the permission to write is missing, the other permissions can still be tested.
  if (unwritten && unwritten->kind() != ErrorKind::kDenied) return;
  probe("read",
        [&] { return unwritten ? !storage.Exists(location) : storage.Read(location) == location; });
  std::optional<Error> unlisted =
      probe("list", [&] { return storage.List(folder).size() == (unwritten ? 0U : 1U); });
  if (unwritten) return;
  probe("delete", [&] {
    storage.Remove(location);
    if (!unlisted) storage.RemoveFolder(folder);
    return true;
  });
}

// Returns the location that it probed.
std::string CheckStorage(lake::Lake& lake, Checks& checks) {
  std::string root = lake.files().root;
  const Storage& storage = lake.files().storage;
  std::string location;
  std::optional<Error> unwritten;
  auto write = [&] {
    // The folder is new, so that listing it takes one request.
    location = std::format("{}/.tarn-debug-{}/probe", root, RandomHex(8));
    try {
      storage.WriteAtomically(location, location);
    } catch (const Error& error) {
      unwritten = error;
    }
  };
  std::optional<Error> failure = checks.Try("lake", "storage", [&] {
    lake.CheckStorage();
    if (!IsRemote(root)) root = RequireWritable(root, /*is_folder=*/true).string();
    // To a read, a missing bucket looks like an empty one. Only a write tells them apart.
    write();
    if (unwritten && unwritten->kind() == ErrorKind::kNotFound) throw Error(*unwritten);
    checks.Add("lake", {.check = "storage", .detail = lake.files().root});
  });
  if (failure) {
    if (!IsRemote(root) || failure->kind() != ErrorKind::kDenied) return root;
    write();
  }
  ProbeStorage(storage, root, location, unwritten, checks);
  return root;
}

}  // namespace

ResultTable Debug(const project::Project& project, std::span<const std::string> names) {
  for (const std::string& name : names) project.RequirePipeline(name);
  Checks checks;
  CheckState(project.lake, checks);
  if (checks.results().failed && project.lake.state.is_shared()) return checks.results();
  lake::Lake lake(project.lake, state::Access::kRead);
  std::string root = CheckStorage(lake, checks);
  if (!checks.results().failed) CheckSql(project, root, checks);
  if (names.empty()) {
    CheckCatalogs(project, checks);
    CheckSnowflake(project, checks);
    CheckSpark(project, lake.files(), root, checks);
    for (const AbandonedSlotStatus& status : AskAbandonedSlots(project, lake)) {
      if (status.is_gone) continue;
      checks.Add(status.slot.name,
                 {.check = "slot", .result = Result::kWarning, .detail = status.description});
    }
  }
  for (const Definition& pipeline : DefinitionsInRunOrder(project, names))
    pipeline->Debug(lake, checks);
  if (names.empty()) CheckSubjects(project, lake, checks);
  return checks.results();
}

}  // namespace tarn::service
