#include "service/webhooks/webhooks.h"

#include <format>

#include "core/crypto.h"
#include "core/json_members.h"
#include "core/log.h"
#include "core/text.h"
#include "core/value_text.h"
#include "pipelines/ingest/events/inbox_events.h"
#include "pipelines/ingest/table/table_rules.h"
#include "pipelines/pipeline.h"

namespace tarn::service {
namespace {

using webhook::Auth;

HttpReply Refusal(int status, const std::string& message) {
  HttpReply reply{.status = status, .content_type = "application/json"};
  reply.body = std::format("{{\"error\":{}}}\n", JsonString(message));
  if (status == 429 || status == 503) reply.headers["Retry-After"] = "1";
  if (status == 405) reply.headers["Allow"] = "POST";
  return reply;
}

// Null if the member is absent or is JSON null.
const JsonMember* FindMember(std::span<const JsonMember> members, const std::string& name) {
  auto found = std::ranges::find(members, name, &JsonMember::name);
  if (found == members.end()) {
    found = std::ranges::find(members, pipelines::LooseName(name), [](const JsonMember& member) {
      return pipelines::LooseName(member.name);
    });
  }
  return found == members.end() || found->is_null() ? nullptr : &*found;
}

}  // namespace

class Webhooks::Endpoint {
 public:
  Endpoint(const pipelines::ConnectionOptions& connection, lake::Lake& lake)
      : name_(connection.name),
        lake_id_(lake.id()),
        options_(*pipelines::SourceOf<webhook::Options>(connection)),
        rules_(RulesOf(connection, connection.ingest->table)),
        hashed_(DescribeHashed(rules_.policy)),
        unmatched_(RequiredEntries(OptionsOf(connection, connection.ingest->table))) {
    if (!unmatched_.empty()) inbox_key_ = pipelines::EnsureInboxKey(lake.catalog());
  }

  HttpReply Receive(const HttpRequest& request, InboxWriter& writer) {
    if (options_.auth == Auth::kToken &&
        !HasToken(options_, request.header, ParseForm(request.query)["token"]))
      return Refusal(401, "the token is missing or wrong");
    std::optional<std::string> body = request.read_body(options_.max_bytes);
    if (!body) return Refusal(413, "the body has over " + FormatBytes(options_.max_bytes));
    if (options_.auth == Auth::kHmac && !IsSigned(options_, request.header, *body, NowMicros()))
      return Refusal(401, "the signature is missing, wrong or too old");
    if (!CountRequest())
      return Refusal(429, std::format("the limit is {} requests a second", options_.max_rate));

    Delivery delivery{.pipeline = name_,
                      .hashed = hashed_,
                      .max_backlog = options_.max_backlog,
                      .keep_ids = options_.keep_ids};
    delivery.id = HashId("header", request.header(webhook::kIdHeader));
    Concealer concealer(rules_.policy.names(), rules_.policy.salt());
    try {
      delivery.events = Parse(std::move(*body), concealer);
    } catch (const Error& error) {
      return Refusal(400, error.what());
    }
    bool has_sealed = false;  // Only a stored line tells the pipeline what has matched.
    if (HasUnmatchedEntry()) {
      delivery.seal = [&](const std::string& text) {
        auto line = pipelines::ParseInboxLine(text, [&]() -> const Secret& { return inbox_key_; });
        line.matched = concealer.matched();
        has_sealed = true;
        return SealInboxLine(inbox_key_, line);
      };
    }
    std::optional<int64_t> stored = writer.Store(delivery);
    if (!stored) return Refusal(429, "too many events are waiting for the lake");
    if (has_sealed) NoteMatches(concealer.matched());
    return {.content_type = "application/json",
            .body = std::format("{{\"accepted\":{},\"duplicates\":{}}}\n", *stored,
                                std::ssize(delivery.events) - *stored)};
  }

 private:
  bool CountRequest() {
    std::scoped_lock lock(mutex_);
    if (auto now = SteadyClock::now(); now >= second_ends_) {
      second_ends_ = now + std::chrono::seconds(1);
      requests_ = 0;
    }
    return ++requests_ <= options_.max_rate;
  }

  bool HasUnmatchedEntry() {
    std::scoped_lock lock(mutex_);
    return !unmatched_.empty();
  }

  void NoteMatches(const std::set<std::string>& matched) {
    std::scoped_lock lock(mutex_);
    std::erase_if(unmatched_, [&](const std::string& entry) { return matched.contains(entry); });
  }

  // Ids are stored as hashes, since an id may be private and of any length.
  std::string HashId(std::string_view kind, std::string_view id) const {
    if (id.empty()) return "";
    return ToHex(
        Sha256(std::format("{}{}:{}", lake_id_, kind, id)).substr(0, state::kEventIdLength / 2));
  }

  std::vector<Delivery::Event> Parse(std::string body, Concealer& concealer) const {
    Demand(!Trim(body).empty(), "the body is empty");
    TextInput input(std::move(body));
    std::vector<Delivery::Event> events;
    SplitJson(input, [&](std::string_view text, std::string_view unit, int64_t place) {
      try {
        events.push_back(ParseEvent(text, concealer));
      } catch (const Error& error) {
        throw error.Within(std::format("{} {}", unit, place));
      }
    });
    return events;
  }

  Delivery::Event ParseEvent(std::string_view text, Concealer& concealer) const {
    thread_local JsonParser parser;
    std::span<const JsonMember> members = parser.Parse(text);
    if (!rules_.packed) {
      auto names =
          members | std::views::transform(&JsonMember::name) | std::ranges::to<std::vector>();
      std::ranges::sort(names);
      Demand(std::ranges::adjacent_find(names) == names.end(), "it has the same key twice");
    }
    for (const std::string& name : rules_.key)
      Demand(FindMember(members, name) != nullptr, "it has no {}, which is its key", name);
    const JsonMember* id =
        options_.id_field.empty() ? nullptr : FindMember(members, options_.id_field);
    return {.id = HashId("field", id ? id->text : ""),
            .json = rules_.policy.Pack(members, concealer)};
  }

  std::string name_;
  std::string lake_id_;
  webhook::Options options_;
  pipelines::TableRules rules_;
  std::string hashed_;
  Secret inbox_key_;
  std::mutex mutex_;
  // The RequiredEntries that no event stored by this process has matched. Guarded by
  // `mutex_`.
  std::vector<std::string> unmatched_;
  SteadyClock::time_point second_ends_;
  int64_t requests_ = 0;
};

Webhooks::Webhooks(const project::Project& project) {
  for (const pipelines::ConnectionOptions& connection : project.connections) {
    if (!pipelines::SourceOf<webhook::Options>(connection)) continue;
    lake::Lake lake(project.lake, state::Access::kWrite);
    std::unique_ptr<Endpoint>& endpoint = endpoints_[connection.name];
    if (!connection.hashes || !connection.hash_salt.empty() ||
        !state::IsSealedSetting(lake.catalog().database(), state::kHashSalt))
      endpoint = std::make_unique<Endpoint>(pipelines::WithSalt(lake, connection), lake);
  }
  if (!endpoints_.empty()) writer_ = std::make_unique<InboxWriter>(project.lake);
}

Webhooks::~Webhooks() = default;

HttpReply Webhooks::Receive(const std::string& name, const HttpRequest& request) try {
  auto endpoint = endpoints_.find(name);
  if (endpoint == endpoints_.end()) return Refusal(404, "there is no such webhook");
  if (request.method != "POST") return Refusal(405, "a webhook takes POST");
  if (!endpoint->second)
    throw Error(ErrorKind::kInvalidInput, "its salt was sealed when `tarn serve` started",
                "Run `tarn restore` with the lake's key, and start it again.");
  return endpoint->second->Receive(request, *writer_);
} catch (...) {
  LogError(CurrentError().Within(name).Describe());
  return Refusal(503, "the events may not have been stored");
}

}  // namespace tarn::service
