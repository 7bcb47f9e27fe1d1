#include "clients/http_client.h"

#include <curl/curl.h>

#include <format>
#include <memory>

#include "core/error.h"
#include "core/limits.h"

namespace tarn {
namespace {

constexpr int64_t kConnectSeconds = 5;
constexpr int64_t kSeconds = 30;
constexpr int64_t kAnswerBytes = 16 * kMegabyte;

size_t Collect(const char* bytes, size_t /*one*/, size_t size, void* body) {
  static_cast<std::string*>(body)->append(bytes, size);
  return size;
}

}  // namespace

HttpAnswer Send(const HttpCall& call) {
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(), curl_easy_cleanup);
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr, curl_slist_free_all);
  for (const std::string& header : call.headers)
    headers.reset(curl_slist_append(headers.release(), header.c_str()));

  HttpAnswer answer;
  CURL* curl = handle.get();
  curl_easy_setopt(curl, CURLOPT_URL, call.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, kSeconds);
  curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, kAnswerBytes);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Collect);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer.body);
  if (call.body) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, std::ssize(*call.body));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call.body->c_str());
  }
  if (!call.aws_scope.empty()) {
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, ("aws:amz:" + call.aws_scope).c_str());
    curl_easy_setopt(curl, CURLOPT_USERPWD, call.aws_keys.Reveal().c_str());
  }
  if (CURLcode code = curl_easy_perform(curl); code != CURLE_OK)
    throw Error(ErrorKind::kTransient,
                std::format("cannot reach {}: {}", call.url, curl_easy_strerror(code)));
  int64_t status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  answer.status = static_cast<int>(status);
  return answer;
}

}  // namespace tarn
