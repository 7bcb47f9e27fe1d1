#include "core/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>

#include "core/text.h"

namespace tarn {
namespace {

std::atomic<bool> wipes_line = false;

void Write(spdlog::level::level_enum level, std::string_view label, std::string_view message) {
  static spdlog::logger logger = [] {
    spdlog::logger made("tarn", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%v");
    return made;
  }();
  std::string line = wipes_line ? "\r\x1b[K" : "";
  line.append(label).append(": ").append(EscapeControls(message, /*keep_newlines=*/true));
  logger.log(level, spdlog::string_view_t(line));
}

}  // namespace

void LogNotice(std::string_view message) { Write(spdlog::level::info, "notice", message); }
void LogWarning(std::string_view message) { Write(spdlog::level::warn, "warning", message); }
void LogError(std::string_view message) { Write(spdlog::level::err, "error", message); }
void SetLogWipesLine(bool wipes) { wipes_line = wipes; }

}  // namespace tarn
