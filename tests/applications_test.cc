// Servers and build tools that depend on their addresses run with no option.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <filesystem>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"
#include "tests/harness/loopback.h"

namespace mvx::test {
namespace {

using Catch::Contains;

// For a server that logs to stderr.
void CheckEndsOnRequest(MvxRun& run) {
  run.process().Signal(SIGTERM);
  const RunResult result = run.Wait();
  INFO(result);
  CHECK(result.outcome.status == 0);
  CheckFollowersKeptUp(result);
}

TEST_CASE("MariaDB serves load, and its leak of an address in a library is reported") {
  const Scratch scratch;
  const std::string data = "--datadir=" + (scratch.work() / "data").string();
  const std::string socket = "--socket=" + (scratch.work() / "socket").string();
  const std::string small_log = "--innodb-log-file-size=8M";
  scratch.Output({"mariadb-install-db", "--no-defaults", data, small_log,
                  "--auth-root-authentication-method=normal"});
  const std::filesystem::path library = Program("libaddress_function.so");
  const auto client = [&](const std::string& name, const Words& words) {
    return scratch.Output(Concat({{name, "--no-defaults", socket, "--user=root"}, words}));
  };
  for (const bool leaks : {false, true}) {
    const int port = FreePort();
    MvxRun run(scratch, {},
               {"mariadbd", "--no-defaults", data, socket, small_log, "--bind-address=127.0.0.1",
                fmt::format("--port={}", port), "--plugin-dir=" + library.parent_path().string()},
               2 * kTimeLimit);
    AwaitListening(run.process(), port);
    run.process().WaitUntil("its socket", [&] {
      return scratch.Run({"mariadb-admin", "--no-defaults", socket, "ping"}).status == 0;
    });
    if (!leaks) {
      CHECK_THAT(client("mariadb-slap", {"-a", "--concurrency=4", "--number-of-queries=400"}),
                 Contains("Number of clients running queries: 4"));
      CHECK(client("mariadb", {"-Ne", "select sum(seq) from mysql.seq_1_to_1000"}) == "500500\n");
      CheckEndsOnRequest(run);
      continue;
    }
    client("mariadb",
           {"-e", fmt::format(
                      "create function address returns integer soname '{}'; select hex(address())",
                      library.filename().string())});
    run.process().Signal(SIGTERM);
    const RunResult result = run.Wait();
    REQUIRE(result.reports.size() == 1);
    CHECK(result.reports.front().at("kind") == "data");
  }
}

TEST_CASE("php-fpm serves requests") {
  const Scratch scratch;
  const int port = FreePort();
  const std::string script = scratch.Write("page.php",
                                           "<?php for ($i = 0; $i < 1000; ++$i) $a[md5($i)] = new "
                                           "stdClass; echo count($a), ' ', rand();");
  const std::string configuration = scratch.Write(
      "fpm.conf",
      fmt::format(
          "[global]\nerror_log={}/log\n[www]\nlisten=127.0.0.1:{}\npm=static\npm.max_children=2\n",
          scratch.work().string(), port));
  MvxRun run(scratch, {}, {"php-fpm8.2", "--nodaemonize", "--fpm-config", configuration});
  AwaitListening(run.process(), port);
  for (int i = 0; i < 20; ++i) {
    CHECK_THAT(scratch.Output({"env", "REQUEST_METHOD=GET", "SCRIPT_FILENAME=" + script, "cgi-fcgi",
                               "-bind", "-connect", fmt::format("127.0.0.1:{}", port)}),
               Contains("\r\n\r\n1000 "));
  }
  CheckEndsOnRequest(run);
}

TEST_CASE("gunicorn serves load") {
  const Scratch scratch;
  const int port = FreePort();
  scratch.Write("index.html", kPage);
  scratch.Write("site_of_test.py",
                "def app(request, start):\n start('200 OK', [('Id', repr(start))])\n return "
                "open('index.html', 'rb')\n");
  MvxRun run(scratch, {},
             {"gunicorn", "--workers=2", "--threads=2", fmt::format("--bind=127.0.0.1:{}", port),
              "site_of_test:app"});
  AwaitListening(run.process(), port);
  CheckServesPage(scratch, Url(port, "/index.html"), 500, {});
  CheckEndsOnRequest(run);
}

TEST_CASE("Varnish serves from its cache") {
  const Scratch scratch;
  const int origin_port = FreePort();
  scratch.Write("index.html", kPage);
  Process origin =
      scratch.Start({"python3", DataFile("file_server.py"), std::to_string(origin_port)});
  AwaitListening(origin, origin_port);
  const int port = FreePort();
  const std::string folder = scratch.work() / "varnish";
  MvxRun run(scratch, {},
             {"varnishd", "-F", "-n", folder, "-T", "none", "-s", "malloc,16m", "-a",
              fmt::format("127.0.0.1:{}", port), "-b", fmt::format("127.0.0.1:{}", origin_port)});
  AwaitListening(run.process(), port);
  REQUIRE(Fetch(scratch, port, "/index.html") == kPage);
  origin.CloseInput();
  origin.Wait();
  CheckServesPage(scratch, Url(port, "/index.html"), 500);
  CHECK_THAT(scratch.Output({"varnishstat", "-n", folder, "-1"}), Contains("MAIN.cache_hit"));
  CheckEndsOnRequest(run);
}

TEST_CASE("make -j2 builds C and C++ with optimisation, as it does natively") {
  const auto prepare = [](const Scratch& scratch) {
    scratch.Write("one.c",
                  "#include <stdio.h>\nint main(int n) { while (n < 9) printf(\"%d\", n++); }\n");
    scratch.Write(
        "two.cc",
        "#include <map>\nint main(int n, char**) { return std::map<int, int>{{n, 0}}.at(1); }\n");
    scratch.Write("Makefile",
                  "CFLAGS = -O2 -g\nCXXFLAGS = $(CFLAGS)\n"
                  "all: one two\n\t./one; ./two; size $^\n");
  };
  CheckAgreesWithNative({"make", "--silent", "-j2"}, {.prepare = prepare, .modes = {Mode{}}});
}

TEST_CASE("go build builds a program") {
  const auto prepare = [](const Scratch& scratch) {
    scratch.Write("main.go", "package main\nfunc main() { println(\"built\") }\n");
  };
  CheckAgreesWithNative({"sh", "-c", "go build -o program main.go && ./program 2>&1"},
                        {.prepare = prepare, .modes = {Mode{}}});
}

}  // namespace
}  // namespace mvx::test
