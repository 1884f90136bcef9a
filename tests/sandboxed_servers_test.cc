// Debian's programs that confine themselves with seccomp do so under mvx too, and still work.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"
#include "tests/harness/loopback.h"
#include "tests/harness/promotion.h"
#include "tests/harness/text.h"

namespace mvx::test {
namespace {

// What /proc/PID/status holds, or nothing if the process has gone.
std::string StatusOf(pid_t pid) {
  std::string text;
  std::getline(std::ifstream(fmt::format("/proc/{}/status", pid)), text, '\0');
  return text;
}

// The tests themselves may run under a filter, which then proves nothing.
bool HasOwnFilter(pid_t pid) {
  const std::string status = StatusOf(pid);
  return !status.empty() && NumberAfter(status, "\nSeccomp:") == 2 &&
         NumberAfter(status, "Seccomp_filters:") >
             NumberAfter(StatusOf(getpid()), "Seccomp_filters:");
}

std::vector<pid_t> Family(pid_t parent) {
  std::vector<pid_t> pids = {parent};
  for (size_t i = 0; i < pids.size(); ++i) {
    for (const Child& child : ChildrenOf(pids[i])) pids.push_back(child.pid);
  }
  return pids;
}

// A program that runs natively or under two variants, so that one test is its own oracle.
class Subject {
 public:
  Subject(const Scratch& scratch, std::optional<Mode> mode, const Words& program) {
    if (mode) {
      run_.emplace(scratch, Options(*mode), program);
    } else {
      // A Process cannot be moved, so it is made in its place.
      native_.reset(new Process(scratch.Start(program)));  // NOLINT(modernize-make-unique)
    }
  }

  Process& process() { return run_ ? run_->process() : *native_; }

  // The kernel filters some of its processes, and not all. Under mvx, those are the leader's.
  void CheckSandboxed() {
    const std::vector<pid_t> pids = Pids();
    const auto filtered = std::ranges::count_if(pids, HasOwnFilter);
    CHECK(filtered > 0);
    CHECK(filtered < std::ssize(pids));
  }

  void AwaitOnlyProcess() {
    process().WaitUntil("its children to end", [&] { return Pids().size() == 1; });
  }

  // Waits for its end, which is quiet. Returns its output.
  std::string CheckEnd(int status = 0) {
    const RunResult result = run_ ? run_->Wait() : RunResult{native_->Wait(), {}, {}};
    INFO(result);
    CHECK(result.outcome.status == status);
    CHECK(result.outcome.err.empty());
    if (run_) CheckFollowersKeptUp(result, 2, status > 128 ? "crashed" : "exited");
    return result.outcome.out;
  }

 private:
  std::vector<pid_t> Pids() { return run_ ? LeadersPids(run_->Status()) : Family(native_->pid()); }

  std::optional<MvxRun> run_;
  std::unique_ptr<Process> native_;
};

// For each user, runs `test` natively, with no mode, and then under mvx.
void NativelyAndUnderMvx(
    const std::function<void(const Scratch&, User, std::optional<Mode>)>& test) {
  for (const Mode mode : OneModePerUser()) {
    for (const bool natively : {true, false}) {
      CAPTURE(mode, natively);
      test(Scratch(mode.user), mode.user, natively ? std::nullopt : std::optional(mode));
    }
  }
}

const std::string kContents = NumbersUpTo(50000);

// The start of a command that sees only these accounts. The ordinary user is `visitor`, whose real
// account may be locked or have no shell.
Words WithOwnAccounts(const Scratch& scratch) {
  const uid_t user = AmRoot() ? kNobody : getuid();
  const gid_t group = AmRoot() ? kNobody : getgid();
  const std::string accounts =
      fmt::format("visitor:*:{}:{}::{}:/bin/sh\nsshd:*:65533:65533::/:/bin/false\n", user, group,
                  scratch.work().string());
  return {"env", "LD_PRELOAD=libnss_wrapper.so",
          "NSS_WRAPPER_PASSWD=" + scratch.Write("passwd", accounts),
          "NSS_WRAPPER_GROUP=" + scratch.Write("group", fmt::format("visitor:*:{}:\n", group))};
}

TEST_CASE("sshd serves a login and sftp with its pre-authentication child in a sandbox") {
  NativelyAndUnderMvx([](const Scratch& scratch, User user, std::optional<Mode> mode) {
    // Root's sshd confines that child to this empty folder, which its service would have made.
    if (user == User::kRoot) std::filesystem::create_directories("/run/sshd");
    const int port = FreePort();
    const std::string work = scratch.work();
    for (const char* key : {"host_key", "user_key"}) {
      scratch.Output({"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key});
    }
    scratch.Write("known_hosts",
                  fmt::format("[127.0.0.1]:{} {}", port, ReadFile(work + "/host_key.pub")));
    const std::string configuration = scratch.Write("sshd_config", fmt::format(R"(
      ListenAddress 127.0.0.1:{0}
      HostKey {1}/host_key
      AuthorizedKeysFile {1}/user_key.pub
      AuthenticationMethods publickey
      StrictModes no
      LogLevel DEBUG1
            PidFile none
      Subsystem sftp internal-sftp

)",
                                                                               port, work));
    Subject sshd(scratch, mode,
                 Concat({WithOwnAccounts(scratch),
                         {"/usr/sbin/sshd", "-D", "-f", configuration, "-E", work + "/log"}}));
    AwaitListening(sshd.process(), port);

    scratch.Write("file", kContents);
    const Words options = {"-F",
                           "none",
                           "-i",
                           "user_key",
                           fmt::format("-oPort={}", port),
                           "-oBatchMode=yes",
                           "-oIdentitiesOnly=yes",
                           "-oUserKnownHostsFile=known_hosts"};
    CHECK((scratch.Output(Concat({{"ssh"}, options, {"visitor@127.0.0.1", "cat file"}})) ==
           kContents));
    scratch.Output(Concat({{"sftp"}, options, {"visitor@127.0.0.1:file", "copy"}}));
    CHECK((ReadFile(work + "/copy") == kContents));
    sshd.AwaitOnlyProcess();
    {
      // The child starts once the two sides have greeted each other.
      const size_t logged = ReadFile(work + "/log").size();
      LineClient client(port);
      client.Send("SSH-2.0-test");
      CHECK_THAT(client.Receive().value_or("closed"), Catch::StartsWith("SSH-2.0-OpenSSH"));
      sshd.process().WaitUntil("the child's first packet", [&] {
        return ReadFile(work + "/log").find("KEXINIT sent [preauth]", logged) != std::string::npos;
      });
      sshd.CheckSandboxed();
    }
    sshd.AwaitOnlyProcess();
    sshd.process().Signal(SIGTERM);
    sshd.CheckEnd();
  });
}

// An anonymous FTP server for the working folder. Root's has a privileged and an unprivileged
// process for each session, in namespaces and a root folder of their own.
class Vsftpd {
 public:
  Vsftpd(const Scratch& scratch, User user, std::optional<Mode> mode, const Words& wrapper = {})
      : scratch_(scratch), subject_(scratch, mode, Concat({wrapper, {"vsftpd", Configure(user)}})) {
    AwaitListening(subject_.process(), port_);
  }

  std::string Download() const {
    return scratch_.Output({"curl", "--silent", "--show-error", Url(port_, "/file", "ftp")});
  }

  // Logs in, checks that the session is in its sandbox, and returns the reply to `request`.
  std::string AskInSandbox(const std::string& request) {
    subject_.AwaitOnlyProcess();
    LineClient client(port_);
    const auto reply = [&] { return client.Receive().value_or("closed"); };
    REQUIRE_THAT(reply(), Catch::StartsWith("220 "));
    subject_.CheckSandboxed();
    client.Send("USER anonymous");
    REQUIRE_THAT(reply(), Catch::StartsWith("331 "));
    client.Send("PASS none");
    REQUIRE_THAT(reply(), Catch::StartsWith("230 "));
    subject_.CheckSandboxed();
    client.Send(request);
    return reply();
  }

  // It has no orderly way to end.
  void CheckEnd() {
    subject_.AwaitOnlyProcess();
    subject_.process().Signal(SIGTERM);
    subject_.CheckEnd(128 + SIGTERM);
  }

 private:
  // Debian's build leaves the filter off unless it is asked for.
  std::string Configure(User user) const {
    scratch_.Output({"mkdir", "empty"});
    scratch_.Write("file", kContents);
    return scratch_.Write(
        "vsftpd.conf",
        fmt::format("listen=YES\nlisten_address=127.0.0.1\nlisten_port={0}\nanonymous_enable=YES\n"
                    "anon_root={1}\nsecure_chroot_dir={1}/empty\nrun_as_launching_user={2}\n"
                    "seccomp_sandbox=YES\n",
                    port_, scratch_.work().string(), user == User::kRoot ? "NO" : "YES"));
  }

  const Scratch& scratch_;
  int port_ = FreePort();
  Subject subject_;
};

TEST_CASE("vsftpd serves a file from its sandbox") {
  NativelyAndUnderMvx([](const Scratch& scratch, User user, std::optional<Mode> mode) {
    // Its filter is older than Debian's glibc, and forbids calls that a transfer would make.
    Vsftpd vsftpd(scratch, user, mode, {"env", "LD_PRELOAD=" + Program("libold_calls.so")});
    CHECK((vsftpd.Download() == kContents));
    CHECK(vsftpd.AskInSandbox("SIZE file") == fmt::format("213 {}", kContents.size()));
    vsftpd.CheckEnd();
  });
}

TEST_CASE("a call that vsftpd's filter forbids ends only that session") {
  NativelyAndUnderMvx([](const Scratch& scratch, User user, std::optional<Mode> mode) {
    Vsftpd vsftpd(scratch, user, mode);
    // This needs newfstatat.
    CHECK(vsftpd.AskInSandbox("SIZE file") == "closed");
    CHECK_THAT(vsftpd.AskInSandbox("NOOP"), Catch::StartsWith("200 "));
    vsftpd.CheckEnd();
  });
}

TEST_CASE("man formats a page in its sandbox") {
  std::string native;
  NativelyAndUnderMvx([&](const Scratch& scratch, User, std::optional<Mode> mode) {
    // The formatter waits at the FIFO, by when it has been through execve with its filter.
    scratch.Output({"mkfifo", "rest"});
    scratch.Write("page.1", ".TH PAGE 1\n.SH NAME\npage \\- the first part\n.PP\n.mso ./rest\n");
    scratch.Output({"gzip", "page.1"});
    Subject man(scratch, mode, {"man", "--local-file", "page.1.gz"});
    Process rest = scratch.Start({"sh", "-c", "exec 3>rest; echo open; exec cat >&3"});
    REQUIRE(rest.ReadLine() == "open");
    man.CheckSandboxed();
    rest.Send("the second part\n");
    rest.CloseInput();

    const std::string page = man.CheckEnd();
    if (!mode) native = page;
    CHECK_THAT(page, Catch::Contains("the first part") && Catch::Contains("the second part"));
    CHECK(page == native);
  });
}

}  // namespace
}  // namespace mvx::test
