#include "cli/progress_bar.h"

#include <algorithm>
#include <format>
#include <indicators/progress_bar.hpp>
#include <iostream>

#include "core/log.h"
#include "core/text.h"

namespace tarn::cli {
namespace {

constexpr Duration kRedrawInterval{100};
constexpr int kBarWidth = 12;

std::string Rounded(double count) {
  if (count >= 1e6) return std::format("{:.1f}M", count / 1e6);
  return count >= 1e4 ? std::format("{:.0f}k", count / 1e3) : std::format("{:.0f}", count);
}

}  // namespace

ProgressBar::ProgressBar()
    : bar_(std::make_unique<indicators::ProgressBar>(indicators::option::BarWidth{kBarWidth},
                                                     indicators::option::Stream{std::cerr})) {
  SetLogWipesLine(true);
}

ProgressBar::~ProgressBar() {
  SetLogWipesLine(false);
  std::cerr << "\r\x1b[K";
}

void ProgressBar::Show(const std::string& connection, const pipelines::Progress& progress) {
  auto now = SteadyClock::now();
  auto started = started_.try_emplace(connection, now).first->second;
  if (now - shown_ < kRedrawInterval) return;
  shown_ = now;
  auto rows = static_cast<double>(progress.rows);
  double seconds = std::max(std::chrono::duration<double>(now - started).count(), 0.1);
  // The text is cut so that the line fits 80 columns, since a line that wraps cannot be redrawn.
  bar_->set_option(indicators::option::PostfixText{std::format(
      "{:.62}", std::format("{} rows, {} rows/s, {}: {}", Rounded(rows), Rounded(rows / seconds),
                            connection, EscapeControls(progress.activity)))});
  std::cerr << "\r\x1b[K";
  // At 100 the library would print a newline, and the bar could no longer be erased.
  bar_->set_progress(static_cast<size_t>(std::clamp(progress.fraction * 100, 0.0, 99.0)));
}

}  // namespace tarn::cli
