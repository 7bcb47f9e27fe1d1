#include "server/pgwire/calendar.h"

#include <chrono>
#include <format>

namespace tarn::pgwire {
namespace {

// Dates in the years 1 to 9999 are printed here, several times as fast as by core/time.h.
constexpr int64_t kFirstUsualDay = -719'162;
constexpr int64_t kLastUsualDay = 2'932'896;

bool IsUsual(int64_t days) { return days >= kFirstUsualDay && days <= kLastUsualDay; }

void PutPair(std::string& out, uint64_t value) {
  out += static_cast<char>('0' + (value / 10));
  out += static_cast<char>('0' + (value % 10));
}

void PutUsualDate(std::string& out, int64_t days) {
  std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
  PutPair(out, static_cast<int>(date.year()) / 100);
  PutPair(out, static_cast<int>(date.year()) % 100);
  out += '-';
  PutPair(out, static_cast<unsigned>(date.month()));
  out += '-';
  PutPair(out, static_cast<unsigned>(date.day()));
}

}  // namespace

void PutDateText(std::string& out, int32_t days) {
  if (IsUsual(days)) {
    PutUsualDate(out, days);
  } else if (IsInfinite(days)) {
    out += days > 0 ? "infinity" : "-infinity";
  } else {
    out += FormatDate(days);
  }
}

void PutTimestampText(std::string& out, int64_t micros, bool zoned) {
  if (int64_t days = FloorDiv(micros, kMicrosPerDay); IsUsual(days)) {
    PutUsualDate(out, days);
    out += ' ';
    PutTimeText(out, micros - (days * kMicrosPerDay));
    if (zoned) out += "+00";
  } else if (IsInfinite(micros)) {
    out += micros > 0 ? "infinity" : "-infinity";
  } else {
    out += FormatTimestamp(micros, zoned);
  }
}

void PutTimeText(std::string& out, uint64_t micros) {
  uint64_t seconds = micros / kMicrosPerSecond;
  uint64_t hours = seconds / 3600;
  if (hours >= 100) out += std::to_string(hours / 100);
  PutPair(out, hours % 100);
  out += ':';
  PutPair(out, seconds / 60 % 60);
  out += ':';
  PutPair(out, seconds % 60);
  uint64_t fraction = micros % kMicrosPerSecond;
  if (fraction == 0) return;
  out += '.';
  PutPair(out, fraction / 10'000);
  PutPair(out, fraction / 100 % 100);
  PutPair(out, fraction % 100);
  while (out.ends_with('0')) out.pop_back();
}

void PutIntervalText(std::string& out, int32_t months, int32_t days, int64_t micros) {
  size_t start = out.size();
  bool after_negative = false;
  auto put_sign = [&](int64_t value) {
    if (out.size() > start) out += ' ';
    if (value < 0 || after_negative) out += value < 0 ? '-' : '+';
    after_negative = value < 0;
  };
  auto put_part = [&](int64_t value, std::string_view unit) {
    if (value == 0) return;
    put_sign(value);
    out += std::format("{} {}{}", std::abs(value), unit, value == 1 ? "" : "s");
  };
  put_part(months / 12, "year");
  put_part(months % 12, "mon");
  put_part(days, "day");
  if (micros == 0 && out.size() > start) return;
  put_sign(micros);
  PutTimeText(out, micros < 0 ? -static_cast<uint64_t>(micros) : micros);
}

}  // namespace tarn::pgwire
