#include "server/pgwire/backend.h"

#include <array>
#include <format>

#include "core/text.h"

namespace tarn::pgwire {
namespace {

constexpr auto kReported = std::to_array<const char*>(
    {"application_name", "client_encoding", "DateStyle", "default_transaction_read_only",
     "in_hot_standby", "integer_datetimes", "IntervalStyle", "is_superuser", "search_path",
     "server_encoding", "server_version", "session_authorization", "standard_conforming_strings",
     "TimeZone"});

}  // namespace

Backend::Backend(Opener open, Settings settings)
    : open_(std::move(open)), settings_(std::move(settings)) {
  Restart();
}

void Backend::Restart() {
  std::unique_ptr<sql::Session> session = open_();
  for (const auto& [name, value] : settings_)
    session->Execute(std::format("SET {} = {}", QuoteIdentifier(name), QuoteLiteral(value)));
  std::scoped_lock lock(replacing_);
  session_.swap(session);
}

void Backend::Cancel() {
  cancelled_ = true;
  std::scoped_lock lock(replacing_);
  session_->Cancel();
}

void Backend::ThrowIfCancelled() const {
  if (cancelled_) throw Refusal("57014", "the statement was cancelled");
}

void Backend::ReportSettings(Channel& channel) {
  std::map<std::string, std::string> settings = session_->settings();
  for (const char* name : kReported) {
    auto setting = settings.find(name);
    if (setting == settings.end()) continue;
    auto [reported, is_new] = reported_.insert(*setting);
    if (!is_new && reported->second == setting->second) continue;
    reported->second = setting->second;
    std::string body;
    PutString(body, name);
    PutString(body, setting->second);
    channel.Send('S', body);
  }
}

}  // namespace tarn::pgwire
