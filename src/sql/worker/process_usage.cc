#include "sql/worker/process_usage.h"

#include <fcntl.h>

#include <array>
#include <charconv>
#include <filesystem>
#include <format>

#include "core/error.h"

namespace tarn::sql {
namespace {

using ProcText = std::array<char, 160>;

std::string_view ReadStart(const FileDescriptor& file, ProcText& text) {
  ssize_t size = pread(file.get(), text.data(), text.size(), 0);
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace

ProcessUsage::ProcessUsage(pid_t id)
    : id_(id), statm_(open(std::format("/proc/{}/statm", id).c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!statm_) throw SystemError(errno, "measure the memory of a SQL worker process");
}

ProcessUsage::Memory ProcessUsage::memory() const {
  ProcText buffer;
  std::string_view text = ReadStart(statm_, buffer);
  std::array<int64_t, 6> pages{};  // Size, resident, shared, text, unused, data.
  const char* next = text.begin();
  for (int64_t& count : pages) {
    if (next < text.end()) next = std::from_chars(next, text.end(), count).ptr + 1;
  }
  int64_t page = getpagesize();
  return {.resident = (pages[1] - pages[2]) * page, .mapped = pages[5] * page};
}

int ProcessUsage::runnable_threads() const {
  namespace fs = std::filesystem;
  int count = 0;
  std::error_code gone;
  for (fs::directory_iterator thread(std::format("/proc/{}/task", id_), gone);
       !gone && thread != fs::directory_iterator(); thread.increment(gone)) {
    ProcText buffer;
    FileDescriptor stat(open((thread->path() / "stat").c_str(), O_RDONLY | O_CLOEXEC));
    if (ReadStart(stat, buffer).contains(") R ")) ++count;
  }
  return count;
}

}  // namespace tarn::sql
