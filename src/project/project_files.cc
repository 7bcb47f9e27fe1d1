#include "project/project_files.h"

#include "core/error.h"
#include "core/json.h"
#include "core/limits.h"
#include "core/text.h"
#include "storage/storage.h"

namespace tarn::project {
namespace {

constexpr int64_t kMaxFileBytes = kMegabyte;

}  // namespace

std::string ReadProjectFile(const std::filesystem::path& path) {
  std::string name = path.filename();
  if (std::filesystem::file_size(path) > kMaxFileBytes)
    throw Error(ErrorKind::kUsage, name + " is larger than the limit of 1 MB");
  std::string text = Storage().Read(path);
  if (!IsUtf8(text) || text.contains('\0'))
    throw Error(ErrorKind::kUsage, name + " is not UTF-8 text", "Save it as UTF-8.");
  if (text.contains('\r') && !text.contains('\n')) {
    throw Error(ErrorKind::kUsage, name + " ends its lines with CR alone",
                "Save it with LF or CRLF.");
  }
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

ProjectFiles::ProjectFiles(const Secret& encoded) {
  Json::from_cbor(encoded.Reveal()).get_to(texts_);
}

std::optional<std::string> ProjectFiles::Read(const std::filesystem::path& path) {
  if (!texts_.contains(path))
    texts_[path] = std::filesystem::is_regular_file(path) ? std::optional(ReadProjectFile(path))
                                                          : std::nullopt;
  return texts_.at(path);
}

bool ProjectFiles::AreUnchanged() const {
  ProjectFiles now;
  return std::ranges::all_of(texts_,
                             [&](const auto& file) { return now.Read(file.first) == file.second; });
}

// Uses CBOR rather than JSON, since a path need not be UTF-8.
Secret ProjectFiles::Encode() const {
  std::string bytes;
  Json::to_cbor(texts_, bytes);
  return Secret(bytes);
}

}  // namespace tarn::project
