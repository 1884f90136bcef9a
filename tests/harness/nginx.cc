#include "tests/harness/nginx.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"

namespace mvx::test {
namespace {

void CheckEndedWithoutError(const Scratch& scratch) {
  CHECK(!std::filesystem::exists(scratch.work() / "nginx.pid"));
  const std::string errors = ReadFile(scratch.work() / "error.log");
  for (const char* level : {"[error]", "[crit]", "[alert]", "[emerg]"}) {
    CHECK_THAT(errors, !Catch::Contains(level));
  }
}

}  // namespace

void ConfigureNginx(const Scratch& scratch, std::string_view http) {
  // For a reload, workers may be sending it.
  if (!std::filesystem::exists(scratch.work() / "index.html")) scratch.Write("index.html", kPage);
  scratch.Write("nginx.conf", fmt::format(R"(
    worker_processes {};
    pid nginx.pid;
    error_log error.log;
    events {{}}
    http {{
      client_body_temp_path temp;
      fastcgi_temp_path temp;
      proxy_temp_path temp;
      scgi_temp_path temp;
      uwsgi_temp_path temp;
      access_log off;
      sendfile on;
      root .;
      {}
    }})",
                                          kNginxWorkers, http));
}

std::string_view PrepareNginxTls(const Scratch& scratch) {
  scratch.Output({"openssl", "req", "-x509", "-noenc", "-newkey", "ec", "-pkeyopt",
                  "ec_paramgen_curve:P-256", "-subj", "/CN=test", "-addext",
                  "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "certificate.pem"});
  return R"(
    ssl_protocols TLSv1.3;
    ssl_certificate certificate.pem;
    ssl_certificate_key key.pem;)";
}

Words Nginx(const Scratch& scratch, const Words& arguments) {
  return Concat(
      {{"nginx", "-p", scratch.work(), "-c", "nginx.conf", "-e", "error.log"}, arguments});
}

void CheckNginxQuits(const Scratch& scratch, MvxRun& run, Mode mode) {
  scratch.Output(Nginx(scratch, {"-s", "quit"}));
  CheckCleanEnd(run, mode);
  CheckEndedWithoutError(scratch);
}

RunResult CheckNginxQuitsInAllVariants(const Scratch& scratch, MvxRun& run) {
  scratch.Output(Nginx(scratch, {"-s", "quit"}));
  RunResult result = run.Wait();
  CheckAllAgreed(result);
  CheckEndedWithoutError(scratch);
  return result;
}

NginxSite::NginxSite(const Scratch& scratch, std::string_view scheme)
    : scratch_(scratch), scheme_(scheme), tls_(scheme == "https" ? PrepareNginxTls(scratch) : "") {
  Configure();
}

void NginxSite::AwaitReady(MvxRun& run) const {
  AwaitListening(run.process(), port_);
  REQUIRE(Fetch("/index.html") == kPage);
}

std::string NginxSite::Fetch(std::string_view path) const {
  return scratch_.Output(Concat({{"curl", "--silent", "--show-error", Url(port_, path, scheme_)},
                                 tls_.empty() ? Words{} : Words{"--cacert", "certificate.pem"}}));
}

HttpLoad NginxSite::StartLoad(std::chrono::seconds duration, bool keep_alive) const {
  return {scratch_, port_, duration, keep_alive, scheme_};
}

void NginxSite::Reload(MvxRun& run) {
  ++generation_;
  Configure();
  scratch_.Output(Nginx(scratch_, {"-s", "reload"}));
  run.process().WaitUntil("the new workers", [&] {
    // The master and its workers, with the old ones gone.
    return Fetch("/generation") == std::to_string(generation_) &&
           run.Leader().at("pids").size() == 1 + kNginxWorkers;
  });
}

void NginxSite::Configure() const {
  ConfigureNginx(scratch_,
                 fmt::format(R"(
    {tls}
    log_format numbered '$args g{generation}';
    log_not_found off;
    server {{
      listen 127.0.0.1:{port} {ssl};
      access_log access.log numbered;
      location = /generation {{ access_log off; return 200 {generation}; }}
    }})",
                             fmt::arg("tls", tls_), fmt::arg("ssl", tls_.empty() ? "" : "ssl"),
                             fmt::arg("port", port_), fmt::arg("generation", generation_)));
}

}  // namespace mvx::test
