#pragma once

#include <string>
#include <vector>

#include "core/time.h"
#include "formats/file_reader.h"
#include "storage/outside_files.h"

namespace tarn::files {

struct Options {
  std::string path;     // Absolute, or a URL.
  std::string pattern;  // If empty, every file whose name tells its format.
  CloudOptions clouds;
  ReadOptions read;
};

struct File {
  std::string name;  // Below the folder.
  StoredFile stored;
};

// A folder, or a prefix in a bucket, that others put files into.
class Folder {
 public:
  // Nothing in `except` counts.
  Folder(Options options, std::string except);

  // The files that match and have any bytes, the oldest first.
  std::vector<File> List() const;
  SeekableInput Open(const File& file) const { return files_.Open(file.stored); }

 private:
  Options options_;
  std::string except_;
  OutsideFiles files_;
};

// How long until a further change of the file is sure to change its time.
Duration TimeToSettle(const File& file);

// Differs if the bytes do.
std::string Fingerprint(const SeekableInput& input);

}  // namespace tarn::files
