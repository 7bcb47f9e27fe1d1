// Messages for people, on standard error. Safe to call from any thread.
#pragma once

#include <string_view>

namespace tarn {

void LogNotice(std::string_view message);
void LogWarning(std::string_view message);
void LogError(std::string_view message);

// While a progress bar is shown, each message first wipes the line that the bar is on.
void SetLogWipesLine(bool wipes);

}  // namespace tarn
