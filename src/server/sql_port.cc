#include "server/sql_port.h"

#include <atomic>
#include <format>

#include "access/scram.h"
#include "core/crypto.h"
#include "server/pgwire/connections.h"
#include "server/pgwire/conversation.h"
#include "server/pgwire/limits.h"
#include "server/sql_auth.h"
#include "service/sql_options.h"

namespace tarn::server {
namespace {

using pgwire::Channel;
using pgwire::Connections;
using pgwire::Fatal;

std::unique_ptr<TlsIdentity> LoadTls(const project::ServeOptions& serve) {
  if (serve.certificate.empty()) return nullptr;
  return std::make_unique<TlsIdentity>(serve.certificate, serve.key, "postgresql");
}

}  // namespace

// What the connections of one version of the project share.
struct Setup {
  explicit Setup(const project::Project& project, const std::filesystem::path& working_folder = {})
      : context(project.lake), options(service::SqlOptions(project)) {
    options.working_folder = working_folder;
  }

  rest::Context context;
  sql::Options options;
};

class SqlPort::Impl {
 public:
  Impl(std::shared_ptr<Setup> setup, std::unique_ptr<SqlAuthenticator> sql_auth,
       std::unique_ptr<TlsIdentity> tls, Listener listener)
      : setup_(std::move(setup)),
        sql_auth_(std::move(sql_auth)),
        tls_(std::move(tls)),
        connections_(std::move(listener), std::bind_front(&Impl::Serve, this)) {}

  int port() const { return connections_.port(); }
  void Reconfigure(const project::Project& project) { setup_ = std::make_shared<Setup>(project); }

 private:
  void Serve(Connections& connections, Socket& socket);
  Claim LogIn(Channel& channel, const pgwire::Opening& opening, rest::Context& context);
  void Converse(Connections& connections, Channel& channel, const pgwire::Opening& opening);

  std::atomic<std::shared_ptr<Setup>> setup_;
  std::unique_ptr<SqlAuthenticator> sql_auth_;
  std::unique_ptr<TlsIdentity> tls_;
  Secret mock_seed_{RandomHex(64)};
  Connections connections_;
};

void SqlPort::Impl::Serve(Connections& connections, Socket& socket) {
  Channel channel(socket);
  try {
    channel.SetDeadline(SteadyClock::now() + pgwire::kLoginTime,
                        Fatal("57014", "the log-in took too long"));
    pgwire::Opening opening = pgwire::ReadOpening(channel, tls_.get());
    if (opening.cancel_key) return connections.Cancel(*opening.cancel_key);
    Converse(connections, channel, opening);
  } catch (...) {
    channel.Close(pgwire::CurrentFailure());
  }
}

Claim SqlPort::Impl::LogIn(Channel& channel, const pgwire::Opening& opening,
                           rest::Context& context) {
  Claim claim = sql_auth_->Find(context, opening.user, channel.socket().address());
  std::string mock = access::MockScramVerifier(mock_seed_.Reveal() + opening.user);
  pgwire::Authenticate(channel, claim.verifier.empty() ? mock : claim.verifier, tls_.get(),
                       [&](bool proven) { sql_auth_->Authenticate(context, claim, proven); });
  if (opening.database != "lake")
    throw Fatal("3D000", std::format("there is no database \"{}\"", opening.database),
                "Connect to the database lake.");
  return claim;
}

void SqlPort::Impl::Converse(Connections& connections, Channel& channel,
                             const pgwire::Opening& opening) {
  std::shared_ptr<Setup> setup = setup_;
  rest::Context& context = setup->context;
  Claim claim = LogIn(channel, opening, context);
  pgwire::SessionHooks hooks{
      .check =
          [&] {
            connections.ThrowIfStopping();
            sql_auth_->Recheck(context, claim);
          },
      .refused = [&](const Error& error) { sql_auth_->RecordRefusal(context, claim, error); },
      .throw_if_stopping = [&] { connections.ThrowIfStopping(); }};
  std::shared_ptr<lake::Lake> lake = context.Borrow();
  try {
    pgwire::Backend backend(
        [&] { return std::make_unique<sql::Session>(*lake, setup->options, claim.client); },
        opening.settings);
    Connections::Registration registration(connections, channel.socket(), backend);
    channel.Send('K', registration.key());
    pgwire::Conversation(channel, backend, hooks).Run();
  } catch (const Error& error) {
    // A setting in the startup message can be refused too.
    if (error.kind() == ErrorKind::kDenied) hooks.refused(error);
    connections.ThrowIfStopping();
    throw;
  }
}

SqlPort::SqlPort(const project::Project& project, Authenticator& authenticator)
    : impl_(std::make_unique<Impl>(std::make_shared<Setup>(project),
                                   AuthenticateCredentials(authenticator), LoadTls(project.serve),
                                   Listener(project.serve.sql_host, project.serve.sql_port))) {}

SqlPort::SqlPort(const project::Project& project, const Login& login)
    : impl_(std::make_unique<Impl>(std::make_shared<Setup>(project, login.working_folder),
                                   AuthenticateOneUser(login), nullptr, Listener("127.0.0.1", 0))) {
}

SqlPort::~SqlPort() = default;

int SqlPort::port() const { return impl_->port(); }

void SqlPort::Reconfigure(const project::Project& project) { impl_->Reconfigure(project); }

service::PrivatePort OpenPrivatePort(const project::Project& project,
                                     const std::filesystem::path& folder) {
  Secret password(RandomHex(48));
  auto port = std::make_shared<SqlPort>(
      project, SqlPort::Login{service::kPrivatePortUser, password, folder});
  return {port->port(), password, port};
}

}  // namespace tarn::server
