#include "server/server.h"

#include <format>

#include "access/credentials.h"
#include "clients/http/plain_http.h"
#include "core/json_members.h"
#include "core/log.h"
#include "core/loopback.h"
#include "core/text.h"
#include "rest_catalog/names.h"
#include "server/api_auth.h"
#include "server/catalog_routes.h"
#include "server/dashboard.h"
#include "server/replies.h"
#include "service/sql_options.h"

namespace tarn::server {
namespace {

constexpr int64_t kBodyBytes = 16 * kMegabyte;
constexpr std::string_view kWebhooksRoot = "/webhooks/";

HttpReply Reply(rest::Answer answer, bool with_body) {
  HttpReply reply{.status = 200, .content_type = "application/json"};
  if (with_body) reply.body = std::move(answer.json);
  if (with_body) reply.shared_body = std::move(answer.shared_json);
  if (reply.body.empty() && !reply.shared_body) reply.status = answer.unmodified ? 304 : 204;
  if (!answer.etag.empty()) reply.headers["ETag"] = answer.etag;
  return reply;
}

HttpReply Dispatch(const HttpRequest& request, const RouteMatch& match, rest::Call& call) try {
  if (!match.route && match.known_path)
    return ErrorReply(405, "UnsupportedOperationException", "the route has no such method");
  if (!match.route)
    return ErrorReply(
        404, "NotFoundException",
        std::format("there is no such route. The catalog is at {}, and its warehouse is lake",
                    kCatalogRoot));
  if (call.who.role < match.route->role)
    throw rest::Forbidden(std::format("{} is a {}, and may not {}", call.who.name,
                                      Json(call.who.role).get<std::string>(), match.route->action));
  if (const auto& [name_space, name] = match.name; !name_space.empty()) {
    call.RequireReach(name_space);
    rest::JoinLevels(Split(name_space, state::kLevelSeparator));
    if (!name.empty()) rest::ValidName(name);
  }
  call.query = ParseForm(request.query);
  call.wants_credentials =
      request.header("X-Iceberg-Access-Delegation").contains("vended-credentials");
  call.known_etag = request.header("If-None-Match");
  std::optional<std::string> body = request.read_body(kBodyBytes);
  if (!body) return ErrorReply(413, "RequestTooLargeException", "the body has over 16 MB");
  if (!body->empty()) call.body = ParseJson(*body);
  Demand(body->empty() || call.body.is_object(), "the body must be a JSON object");
  return Reply(match.route->operation(call), request.method != "HEAD");
} catch (...) {
  return CurrentErrorReply();
}

// Returns `serve`, or throws if clients would reach it over a network without TLS.
project::ServeOptions RequireServeTls(const project::ServeOptions& serve) {
  if (serve.tls_off) return serve;
  for (const auto& [key, host] : {std::pair("http", serve.http_host), {"sql", serve.sql_host}}) {
    if (!serve.certificate.empty() || host.empty() || IsLoopback(host)) continue;
    throw Error(ErrorKind::kUsage,
                std::format("`serve.{}` would listen on {} without TLS", key, host),
                "Set `serve.tls` to a `certificate` and a `key`. If a proxy adds TLS or you trust "
                "that network, set `tls: off` in `serve`.");
  }
  try {
    RefusePlainRemote(serve.url, "clients' secrets", "`serve`");
  } catch (const Error& error) {
    throw Error(ErrorKind::kUsage, error.what(), error.hint()).Within("`serve.url`");
  }
  return serve;
}

std::unique_ptr<SqlPort> OpenSqlPort(const project::Project& project,
                                     Authenticator& authenticator) try {
  if (project.serve.sql_host.empty()) return nullptr;
  return std::make_unique<SqlPort>(project, authenticator);
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kConflict) throw;
  Error taken(ErrorKind::kInvalidInput, error.what(),
              "Set `serve.sql` to a free address, or to `off`.");
  // Only a warning for the default address, so that several projects can run side by side.
  if (!project.serve.sql_is_default) throw Error(taken);
  LogWarning(taken.Within("there will be no SQL port").Describe());
  return nullptr;
}

}  // namespace

Server::Server(const project::Project& project)
    : authenticator_(RequireServeTls(project.serve)),
      site_(SiteOf(project)),
      context_(std::make_shared<rest::Context>(project.lake)),
      webhooks_(std::make_shared<service::Webhooks>(project)),
      http_({.host = project.serve.http_host,
             .port = project.serve.http_port,
             .certificate = project.serve.certificate,
             .key = project.serve.key},
            [this](const HttpRequest& request) {
              HttpReply reply = Answer(request);
              reply.headers["X-Content-Type-Options"] = "nosniff";
              return reply;
            }),
      sql_(OpenSqlPort(project, authenticator_)) {
  ready_ = true;
  const project::ServeOptions& serve = project.serve;
  bool secure = !serve.certificate.empty();
  LogNotice(std::format("serving on {}://{}:{}", secure ? "https" : "http", serve.http_host,
                        serve.http_port));
  if (access::Credentials(context_.load()->Borrow()->catalog()).List().empty())
    LogNotice(
        "the dashboard there needs a log-in\n  Run `tarn credentials create NAME --role admin`.");
  if (sql_) LogNotice(std::format("serving SQL on {}:{}", serve.sql_host, serve.sql_port));
}

std::shared_ptr<api::Site> Server::SiteOf(const project::Project& project) const {
  return std::make_shared<api::Site>(project, service::SqlOptions(project), closing_.get_token());
}

void Server::Reconfigure(const project::Project& project) {
  site_ = SiteOf(project);
  context_ = std::make_shared<rest::Context>(project.lake);
  webhooks_ = std::make_shared<service::Webhooks>(project);
  if (sql_) sql_->Reconfigure(project);
}

HttpReply Server::Health() try {
  if (!ready_) return {.status = 503, .body = "starting\n"};
  // Fails for a node that has lost its state database or been replaced, so a load balancer skips
  // it.
  auto context = context_.load();
  auto lake = context->Borrow();
  if (site_.load()->project.lake.state.is_shared()) lake->catalog().Setting("lake_id");
  if (!lake->journal().KnownRefusal(lake->catalog()).empty())
    return {.status = 503, .body = "the lake now uses another state database\n"};
  return {.status = 200, .body = "ok\n"};
} catch (const Error&) {
  return {.status = 503, .body = "no state database\n"};
}

HttpReply Server::Answer(const HttpRequest& request) try {
  if (request.path == "/healthz" && (request.method == "GET" || request.method == "HEAD"))
    return Health();
  bool admitted = authenticator_.Admits(request.address);
  if (admitted && request.path.starts_with(kWebhooksRoot))
    return webhooks_.load()->Receive(request.path.substr(kWebhooksRoot.size()), request);
  if (std::optional<HttpReply> file = admitted ? AnswerDashboard(request) : std::nullopt)
    return *file;

  std::shared_ptr<rest::Context> context = context_;
  std::shared_ptr<api::Site> site = site_;
  std::string refusal;
  if (IsCrossSite(request, site->project.serve.url))
    refusal = "a page of another site has sent this";
  if (!admitted) refusal = request.address + " is not in an allowed network";
  if (refusal.empty() && IsForApi(request))
    return AnswerApi(request, *site, *context, authenticator_);
  return AnswerCatalog(request, *context, refusal);
} catch (...) {
  return CurrentErrorReply();
}

HttpReply Server::AnswerCatalog(const HttpRequest& request, rest::Context& context,
                                const std::string& refusal) {
  std::shared_ptr<lake::Lake> lake = context.Borrow();
  if (refusal.empty() && request.method == "POST" &&
      request.path == std::format("{}/v1/oauth/tokens", kCatalogRoot))
    return authenticator_.IssueToken(context, *lake, request);

  RouteMatch match = MatchRoute(request.method, request.path);
  const state::TableName& name = match.name;
  rest::Call call{
      .context = context,
      .lake = *lake,
      .audit = {.who = "",
                .address = request.address,
                .action = match.route ? std::string(match.route->action) : request.method,
                .target = name.name.empty() ? state::Dotted(name.name_space) : name.ToString()},
      .name = name,
      .view = match.view};
  HttpReply reply;
  if (!refusal.empty()) {
    reply = ErrorReply(403, "ForbiddenException", refusal);
  } else if (!request.path.starts_with(kCatalogRoot)) {
    reply = Dispatch(request, match, call);
  } else if (std::optional<access::Principal> who = Authenticator::Identify(*lake, request)) {
    call.audit.who = who->name;
    call.who = std::move(*who);
    reply = Dispatch(request, match, call);
  } else {
    reply = ErrorReply(401, "NotAuthorizedException",
                       "there is no bearer token, or it is wrong or has expired");
    reply.headers["WWW-Authenticate"] = "Bearer";
  }

  bool refused = reply.status == 401 || reply.status == 403;
  if (refused || (reply.status >= 400 && match.route && match.route->writes())) {
    call.audit.verdict = refused ? access::Verdict::kRefused : access::Verdict::kFailed;
    call.audit.detail = Json::parse(reply.body)["error"]["message"];
    authenticator_.Record(context, *lake, call.audit);
  }
  return reply;
}

}  // namespace tarn::server
