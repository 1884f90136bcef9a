#include "benchmarks/pgbench_row.h"

#include <csignal>
#include <memory>
#include <optional>

#include "benchmarks/await.h"
#include "benchmarks/loopback.h"
#include "benchmarks/no_result.h"
#include "benchmarks/server_row.h"
#include "benchmarks/subject.h"

namespace mvx::bench {
namespace {

std::string Tool(const char* name) { return std::string("/usr/lib/postgresql/15/bin/") + name; }

Command Client(const char* name, uint16_t port, const Command& arguments) {
  Command words = {Tool(name), "--host=127.0.0.1", "--port=" + std::to_string(port)};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

// Without fsync the disk does not set the pace.
Command ServerCommand(const ScratchDir& files, uint16_t port) {
  return {Tool("postgres"),
          "-D",
          files.path() / "data",
          "-p",
          std::to_string(port),
          "--fsync=off",
          "--listen_addresses=127.0.0.1",
          "--shared_buffers=1GB",
          "--unix_socket_directories="};
}

void AwaitReady(const Subject& server, uint16_t port) {
  server.process().AwaitReady([&] {
    return server.process().Errors().find("ready to accept") != std::string::npos &&
           LoopbackSocket(port).Connect();
  });
}

void MakeDatabase(const ScratchDir& files) {
  Process({Tool("initdb"), "--no-sync", "--auth=trust", files.path() / "data"}).Finish(3 * kGrace);
  const uint16_t port = FreePort();
  const Subject server({std::string(kNative), {}}, ServerCommand(files, port));
  AwaitReady(server, port);
  Process(Client("pgbench", port, {"--initialize", "--scale=10", "postgres"})).Finish(3 * kGrace);
  server.Stop(SIGINT);
}

Figures Measure(const ScratchDir& files, const Column& column, std::chrono::seconds duration) {
  const uint16_t port = FreePort();
  const Subject server(column, ServerCommand(files, port));
  AwaitReady(server, port);
  const std::string output =
      Process(Client("pgbench", port,
                     {"--client=2", "--time=" + std::to_string(duration.count()), "postgres"}))
          .Finish(duration + kGrace);
  server.Stop(SIGINT);
  constexpr std::string_view kLabel = "tps = ";
  const size_t label = output.find(kLabel);
  if (label == std::string::npos) throw NoResult("pgbench printed no rate");
  return {{kThroughput, std::strtod(&output[label + kLabel.size()], nullptr)}};
}

}  // namespace

Row PgbenchRow() {
  // All runs use one database, which is made for the first.
  auto measure = [files = std::make_shared<std::optional<ScratchDir>>()](
                     const Column& column, std::chrono::seconds duration) {
    if (!*files) MakeDatabase(files->emplace());
    return Measure(**files, column, duration);
  };
  return {.name = "pgbench",
          .metrics = {{.name = kThroughput, .unit = "transactions/s", .higher_is_better = true}},
          .measure = measure};
}

}  // namespace mvx::bench
