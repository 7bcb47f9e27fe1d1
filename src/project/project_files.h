#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "core/secret.h"

namespace tarn::project {

// Reads a UTF-8 file of at most 1 MB, and drops any byte-order mark.
std::string ReadProjectFile(const std::filesystem::path& path);

// The text of tarn.yaml, .env and the models' SQL files as first read. This text stays in effect if
// a later edit is invalid.
class ProjectFiles {
 public:
  ProjectFiles() = default;
  // `encoded` is a result of Encode.
  explicit ProjectFiles(const Secret& encoded);

  // Returns nothing if there is no such file.
  std::optional<std::string> Read(const std::filesystem::path& path);
  void Replace(const std::filesystem::path& path, std::string text) {
    texts_[path] = std::move(text);
  }
  // Whether each file that has been read still has the same text, or is still absent.
  bool AreUnchanged() const;
  Secret Encode() const;

 private:
  std::map<std::string, std::optional<std::string>> texts_;
};

}  // namespace tarn::project
