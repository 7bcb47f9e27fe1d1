#include <arrow/filesystem/filesystem.h>
#include <arrow/util/io_util.h>

#include <algorithm>
#include <format>
#include <regex>

#include "core/arrow.h"
#include "core/error.h"
#include "core/thread_pool.h"
#include "storage/backend.h"
#include "storage/clouds.h"

namespace tarn {
namespace {

enum class Verb : uint8_t { kWrite, kRead, kList, kDelete };

std::string Permission(Cloud cloud, Verb verb) {
  static const std::map<Cloud, std::vector<std::string>> kNames = {
      {Cloud::kS3, {"s3:PutObject", "s3:GetObject", "s3:ListBucket", "s3:DeleteObject"}},
      {Cloud::kGcs,
       {"storage.objects.create", "storage.objects.get", "storage.objects.list",
        "storage.objects.delete"}},
      {Cloud::kAzure, {"blobs/write", "blobs/read", "blobs/read", "blobs/delete"}}};
  std::string name = kNames.at(cloud).at(static_cast<size_t>(verb));
  return cloud == Cloud::kAzure ? name + ", which Storage Blob Data Contributor has" : name;
}

// Describes one request, in order to turn its failure into an Error. Arrow tells the clouds'
// failures apart only in their text.
struct Request {
  Cloud cloud;
  Verb verb;
  std::string location;

  void operator()(const arrow::Status& status) const {
    if (!status.ok()) throw Explain(status);
  }

  template <typename T>
  T operator()(arrow::Result<T> result) const {
    (*this)(result.status());
    return std::move(result).ValueUnsafe();
  }

  Error Explain(const arrow::Status& status) const {
    static const std::regex kSignature("sig=[^&\\s'\"]+");
    static const std::array<std::string_view, 4> kVerbs = {"write", "read", "list", "remove"};
    std::string cause = std::regex_replace(status.message(), kSignature, "sig=...");
    std::ranges::replace(cause, '\n', ' ');
    cause.resize(cause.find_last_not_of(". ") + 1);
    std::string message =
        std::format("cannot {} {}: {}", kVerbs.at(static_cast<size_t>(verb)), location, cause);
    auto says = [&](std::initializer_list<std::string_view> phrases) {
      return std::ranges::any_of(phrases, [&](auto phrase) { return cause.contains(phrase); });
    };
    if (says({"NO_SUCH_BUCKET", "NoSuchBucket", "ContainerNotFound", "bucket does not exist"}))
      return {ErrorKind::kNotFound, message, "Create the bucket, or correct `lake.storage`."};
    if (says({"INVALID_ACCESS_KEY_ID", "InvalidAccessKeyId", "SIGNATURE_DOES_NOT_MATCH",
              "SignatureDoesNotMatch", "AuthenticationFailed", "Failed to get token",
              "UNAUTHENTICATED"})) {
      return {ErrorKind::kDenied, message, "Check the credentials."};
    }
    if (says({"ACCESS_DENIED", "AccessDenied", "PERMISSION_DENIED", "AuthorizationFailure",
              "AuthorizationPermissionMismatch"})) {
      // When Arrow finds no object of a name, it lists, so the missing permission may be the one
      // for listing.
      Verb refused = says({"during ListObjects", "during HeadBucket"}) ? Verb::kList : verb;
      return {ErrorKind::kDenied, message,
              std::format("Check the credentials, and grant them {}.", Permission(cloud, refused))};
    }
    if (says({"configured region is"}))
      return {ErrorKind::kInvalidInput, message, "Correct `lake.s3.region`."};
    if (arrow::internal::ErrnoFromStatus(status) == ENOENT ||
        says({"NO_SUCH_KEY", "NoSuchKey", "NOT_FOUND", "BlobNotFound"})) {
      return {ErrorKind::kNotFound, message};
    }
    return {status.IsInvalid() ? ErrorKind::kInvalidInput : ErrorKind::kTransient, message};
  }
};

class Upload final : public arrow::io::OutputStream {
 public:
  Upload(Request request, std::shared_ptr<arrow::io::OutputStream> stream)
      : request_(std::move(request)), stream_(std::move(stream)) {}

  // Aborts an unfinished upload, which Arrow's streams would complete on destruction.
  ~Upload() override {
    if (!stream_->closed()) std::ignore = stream_->Abort();
  }

  arrow::Status Write(const void* data, int64_t size) override {
    request_(stream_->Write(data, size));
    position_ += size;
    return arrow::Status::OK();
  }

  arrow::Status Close() override {
    request_(stream_->Close());
    return arrow::Status::OK();
  }

  arrow::Result<int64_t> Tell() const override { return position_; }
  bool closed() const override { return stream_->closed(); }

 private:
  Request request_;
  std::shared_ptr<arrow::io::OutputStream> stream_;
  int64_t position_ = 0;
};

std::string ObjectKey(const std::string& location) { return Required(ParseAddress(location)).key; }

class ObjectStore final : public Backend {
 public:
  ObjectStore(ObjectAddress address, CloudClient client)
      : address_(std::move(address)), client_(std::move(client)) {}

  std::shared_ptr<arrow::io::OutputStream> Create(const std::string& location) const override {
    Request request = To(Verb::kWrite, location);
    return std::make_shared<Upload>(
        request, client_.create ? client_.create(ObjectKey(location))
                                : request(client_.files->OpenOutputStream(PathOf(location))));
  }

  void WriteAtomically(const std::string& location, std::string_view bytes) const override {
    auto upload = Create(location);
    Check(upload->Write(bytes));
    Check(upload->Close());
  }

  bool WriteIfAbsent(const std::string& location, std::string_view bytes) const override {
    return To(Verb::kWrite, location)(client_.put_if_absent(ObjectKey(location), bytes));
  }

  std::shared_ptr<arrow::Buffer> Read(const StoredFile& file, int64_t offset,
                                      int64_t length) const override {
    Request request = To(Verb::kRead, file.location);
    // With the size given, opening costs no request.
    arrow::fs::FileInfo info(PathOf(file.location), arrow::fs::FileType::File);
    info.set_size(file.bytes);
    auto bytes = request(request(client_.files->OpenInputFile(info))->ReadAt(offset, length));
    if (bytes->size() != length) request(arrow::Status::IOError("the reply was cut short"));
    return bytes;
  }

  std::optional<StoredFile> Find(const std::string& location) const override {
    auto info =
        To(Verb::kRead, location)(client_.find ? client_.find(ObjectKey(location))
                                               : client_.files->GetFileInfo(PathOf(location)));
    info.set_path(PathOf(location));
    return info.IsFile() ? std::optional(Describe(info)) : std::nullopt;
  }

  std::vector<StoredFile> List(const std::string& folder) const override {
    std::vector<StoredFile> files;
    for (const arrow::fs::FileInfo& info : ListAll(folder)) {
      if (info.IsFile()) files.push_back(Describe(info));
    }
    return files;
  }

  void Remove(const std::string& location) const override { RemoveAtOnce({&location, 1}); }

  void RemoveAll(std::span<const std::string> locations) const override {
    auto batches = locations | std::views::chunk(client_.keys_per_removal);
    ParallelFor(batches.size(), Bound::kIo,
                [&](size_t i) { RemoveAtOnce(batches[static_cast<int64_t>(i)]); });
  }

  void RemoveFolder(const std::string& folder) const override {
    if (!client_.remove) return Removed(folder, client_.files->DeleteDir(PathOf(folder)));
    std::vector<std::string> files;
    std::vector<std::string> folders = {folder + "/"};
    for (const arrow::fs::FileInfo& info : ListAll(folder)) {
      if (info.IsFile()) files.push_back(Describe(info).location);
      if (info.IsDirectory()) folders.push_back(Describe(info).location + "/");
    }
    RemoveAll(files);
    std::ranges::sort(folders, std::greater());  // Each folder comes after those inside it.
    for (auto batch : folders | std::views::chunk(client_.keys_per_removal)) RemoveAtOnce(batch);
  }

 private:
  Request To(Verb verb, const std::string& location) const {
    return {.cloud = address_.cloud, .verb = verb, .location = location};
  }

  arrow::fs::FileInfoVector ListAll(const std::string& folder) const {
    if (client_.list) {
      std::string key = ObjectKey(folder);
      auto found = To(Verb::kList,
                      folder)(client_.list(key.empty() || key.ends_with('/') ? key : key + "/"));
      for (arrow::fs::FileInfo& info : found) info.set_path(address_.bucket + "/" + info.path());
      return found;
    }
    arrow::fs::FileSelector selector;
    selector.base_dir = PathOf(folder);
    selector.recursive = true;
    selector.allow_not_found = true;
    return To(Verb::kList, folder)(client_.files->GetFileInfo(selector));
  }

  // Removes `locations` in one request.
  void RemoveAtOnce(std::span<const std::string> locations) const {
    const std::string& first = locations.front();
    auto keys = locations | std::views::transform(ObjectKey) | std::ranges::to<std::vector>();
    Removed(first,
            client_.remove ? client_.remove(keys) : client_.files->DeleteFile(PathOf(first)));
  }

  // Checks a removal's status, accepting "not found". On GCS, removing a folder ends with its
  // marker object, which need not exist.
  void Removed(const std::string& location, const arrow::Status& status) const {
    if (status.ok()) return;
    Error error = To(Verb::kDelete, location).Explain(status);
    if (error.kind() != ErrorKind::kNotFound) throw Error(error);
  }

  std::string PathOf(const std::string& location) const {
    return address_.bucket + location.substr(address_.origin.size());
  }

  StoredFile Describe(const arrow::fs::FileInfo& info) const {
    auto modified = info.mtime().time_since_epoch();
    return {
        .location = address_.origin + info.path().substr(address_.bucket.size()),
        .bytes = info.size(),
        .modified_micros = std::chrono::duration_cast<std::chrono::microseconds>(modified).count()};
  }

  ObjectAddress address_;
  CloudClient client_;
};

CloudClient Connect(const ObjectAddress& address, const CloudOptions& options) {
  if (address.cloud == Cloud::kS3) return ConnectS3(address, options.s3, options.fails_fast);
  if (address.cloud == Cloud::kGcs) return ConnectGcs(address, options.gcs, options.fails_fast);
  return ConnectAzure(address, options.azure);
}

}  // namespace

std::unique_ptr<Backend> ConnectObjectStore(const ObjectAddress& address,
                                            const CloudOptions& options) {
  return std::make_unique<ObjectStore>(address, Connect(address, options));
}

std::string OrEnvironment(const std::string& given, const char* variable) {
  const char* value = std::getenv(variable);
  return given.empty() && value ? value : given;
}

void SplitEndpoint(std::string_view url, std::string& scheme, std::string& authority) {
  scheme = url.starts_with("http://") ? "http" : "https";
  if (url.starts_with(scheme + "://")) url.remove_prefix(scheme.size() + 3);
  authority = url.substr(0, url.find_last_not_of('/') + 1);
}

}  // namespace tarn
