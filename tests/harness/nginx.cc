#include "tests/harness/nginx.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"

namespace mvx::test {

void ConfigureNginx(const Scratch& scratch, std::string_view http) {
  scratch.Write("index.html", kPage);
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
  CHECK(!std::filesystem::exists(scratch.work() / "nginx.pid"));
  const std::string errors = ReadFile(scratch.work() / "error.log");
  for (const char* level : {"[error]", "[crit]", "[alert]", "[emerg]"}) {
    CHECK_THAT(errors, !Catch::Contains(level));
  }
}

}  // namespace mvx::test
