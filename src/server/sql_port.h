#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "core/secret.h"
#include "project/project.h"
#include "service/dbt/private_port.h"

namespace tarn::server {

class Authenticator;

// Serves PostgreSQL's wire protocol, with a thread for each connection. Destroying it cancels their
// statements and waits for them.
class SqlPort {
 public:
  struct Login {
    std::string user;
    Secret password;
    std::filesystem::path working_folder;  // See sql::Options.
  };

  // The port of `serve.sql`, for the lake's credentials. `authenticator` must outlive it. Throws a
  // conflict if the address is taken.
  SqlPort(const project::Project& project, Authenticator& authenticator);
  // A private port: a free one on 127.0.0.1 without TLS. It accepts only `login`, which may do all
  // that the command line may.
  SqlPort(const project::Project& project, const Login& login);
  ~SqlPort();

  int port() const;

  // Applies a change of the project to future connections.
  void Reconfigure(const project::Project& project);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// A service::PortOpener.
service::PrivatePort OpenPrivatePort(const project::Project& project,
                                     const std::filesystem::path& folder);

}  // namespace tarn::server
