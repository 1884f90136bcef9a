// nginx, with all of its files in a Scratch.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>

#include "tests/harness/http.h"
#include "tests/harness/loopback.h"
#include "tests/harness/mode.h"
#include "tests/harness/mvx_run.h"
#include "tests/harness/process.h"
#include "tests/harness/scratch.h"

namespace mvx::test {

inline constexpr int kNginxWorkers = 2;

// Writes index.html, and a configuration that serves the working folder. `http` goes into its http
// block.
void ConfigureNginx(const Scratch& scratch, std::string_view http);

// Makes certificate.pem for 127.0.0.1, and returns the lines for the http block that make every
// `listen ... ssl` use it with TLS 1.3.
std::string_view PrepareNginxTls(const Scratch& scratch);

// The command. It starts a daemon.
Words Nginx(const Scratch& scratch, const Words& arguments = {});

// Tells nginx to quit, and checks that the run ends cleanly with no error in the log.
void CheckNginxQuits(const Scratch& scratch, MvxRun& run, Mode mode = {});

// The same for a run with other builds or promotions.
RunResult CheckNginxQuitsInAllVariants(const Scratch& scratch, MvxRun& run);

// A configuration for HttpLoad. Its generation, which each reload raises, shows in each line of the
// log and at /generation, to tell old workers from new ones.
class NginxSite {
 public:
  // `scheme` is http or https.
  explicit NginxSite(const Scratch& scratch, std::string_view scheme = "http");

  std::filesystem::path access_log() const { return scratch_.work() / "access.log"; }

  // Waits until it listens, and checks that it serves the page.
  void AwaitReady(MvxRun& run) const;

  // Returns the body, whatever the status.
  std::string Fetch(std::string_view path) const;

  HttpLoad StartLoad(std::chrono::seconds duration, bool keep_alive = true) const;

  // Returns once only workers of the next generation are left.
  void Reload(MvxRun& run);

 private:
  void Configure() const;

  const Scratch& scratch_;
  std::string scheme_;
  std::string_view tls_;
  int port_ = FreePort();
  int generation_ = 1;
};

}  // namespace mvx::test
