#include "tests/harness/process.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <sstream>
#include <stdexcept>
#include <system_error>

namespace mvx::test {
namespace {

constexpr int kCannotStart = 124;

template <typename Result>
Result Must(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

void Close(int& fd) {
  if (fd >= 0) close(fd);
  fd = -1;
}

bool ChangesUser(User user) { return user == User::kOrdinary && AmRoot(); }

struct Pipe {
  int reader;
  int writer;
};

Pipe MakePipe(User user) {
  std::array<int, 2> ends{};
  Must(pipe2(ends.data(), O_CLOEXEC), "pipe2");
  // Only a pipe's owner may open it again, as /dev/stdout for example.
  if (ChangesUser(user)) Must(fchown(ends[0], kNobody, kNobody), "fchown");
  return {ends[0], ends[1]};
}

// For stdin, stdout and stderr.
std::array<Pipe, 3> MakeStreams(const Command& command) {
  if (command.streams == Streams::kPipes) {
    return {MakePipe(command.user), MakePipe(command.user), MakePipe(command.user)};
  }
  int ours = -1;
  int theirs = -1;
  Must(openpty(&ours, &theirs, nullptr, nullptr, nullptr), "openpty");
  if (ChangesUser(command.user)) Must(fchown(theirs, kNobody, kNobody), "fchown");
  return {Pipe{theirs, Must(dup(ours), "dup")}, Pipe{ours, Must(dup(theirs), "dup")},
          Pipe{-1, Must(dup(theirs), "dup")}};
}

std::vector<char*> Pointers(const Words& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::string Quote(const Words& words) {
  std::string line;
  for (const std::string& word : words) {
    const bool plain = !word.empty() && word.find_first_of(" \n\"$;|&<>*") == std::string::npos;
    line += (line.empty() ? "" : " ") + (plain ? word : "'" + word + "'");
  }
  return line;
}

void ResetSignals() {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  Must(sigprocmask(SIG_SETMASK, &none, nullptr), "sigprocmask");
}

[[noreturn]] void Become(const Command& command, const std::array<int, 3>& standard) try {
  for (int fd = 0; fd < 3; ++fd) Must(dup2(standard[fd], fd), "dup2");
  Must(close_range(3, ~0U, 0), "close_range");
  Must(setsid(), "setsid");
  if (command.streams == Streams::kTerminal) Must(ioctl(STDIN_FILENO, TIOCSCTTY, 0), "TIOCSCTTY");
  ResetSignals();
  umask(022);
  // The hard limit stays, for the tests of core dumps.
  rlimit no_core{};
  Must(getrlimit(RLIMIT_CORE, &no_core), "getrlimit");
  no_core.rlim_cur = 0;
  Must(setrlimit(RLIMIT_CORE, &no_core), "setrlimit");
  Must(chdir(command.folder.c_str()), "chdir");
  if (ChangesUser(command.user)) {
    Must(setgroups(0, nullptr), "setgroups");
    Must(setgid(kNobody), "setgid");
    Must(setuid(kNobody), "setuid");
  }
  // After setuid, which would clear it.
  Must(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");

  // execvp searches the PATH of the current environment.
  std::vector<char*> environment = Pointers(command.environment);
  environ = environment.data();
  const std::vector<char*> arguments = Pointers(command.words);
  execvp(arguments[0], arguments.data());
  throw std::system_error(errno, std::generic_category(), command.words[0]);
} catch (const std::exception& error) {
  dprintf(STDERR_FILENO, "the test cannot start this: %s\n", error.what());
  _exit(kCannotStart);
}

std::string_view Excerpt(std::string_view text) { return text.substr(0, 4000); }

void PrintOutput(std::ostream& out, const Outcome& outcome) {
  out << "\nstdout:\n" << Excerpt(outcome.out) << "\nstderr:\n" << Excerpt(outcome.err);
}

}  // namespace

Words Concat(std::initializer_list<Words> parts) {
  Words all;
  for (const Words& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

std::ostream& operator<<(std::ostream& out, const Outcome& outcome) {
  out << "$ " << outcome.command << "\nstatus: " << outcome.status;
  PrintOutput(out, outcome);
  return out;
}

Process::Process(const Command& command)
    : deadline_(std::chrono::steady_clock::now() + command.time_limit) {
  outcome_.command = Quote(command.words);
  const auto [in, out, err] = MakeStreams(command);
  const std::array<int, 3> standard = {in.reader, out.writer, err.writer};

  pid_ = Must(fork(), "fork");
  if (pid_ == 0) Become(command, standard);

  for (const int fd : standard) close(fd);
  input_ = in.writer;
  const auto pidfd = static_cast<int>(Must(syscall(SYS_pidfd_open, pid_, 0), "pidfd_open"));
  channels_ = {out.reader, err.reader, pidfd};
}

Process::~Process() {
  if (channels_[kExit] >= 0) {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  Close(input_);
  for (int& fd : channels_) Close(fd);
}

void Process::Signal(int signal) const {
  // Once it has been reaped, the pid may be another process's.
  if (channels_[kExit] < 0) Fail("ended before", "a signal could be sent");
  Must(kill(pid_, signal), "kill");
}

void Process::Send(std::string_view input) const {
  // A reader that has gone should fail this test case, and not end them all.
  std::signal(SIGPIPE, SIG_IGN);
  while (!input.empty()) {
    input.remove_prefix(Must(write(input_, input.data(), input.size()), "write"));
  }
}

void Process::CloseInput() { Close(input_); }

std::string Process::ReadUntil(std::string_view marker) {
  size_t end = 0;
  WaitUntil(marker == "\n" ? "a line of output" : marker, [&] {
    end = outcome_.out.find(marker, unread_);
    return end != std::string::npos;
  });
  std::string text = outcome_.out.substr(unread_, end - unread_);
  unread_ = end + marker.size();
  return text;
}

void Process::WaitUntil(std::string_view what, const std::function<bool()>& condition) {
  while (!condition()) {
    if (Finished()) Fail("ended with status " + std::to_string(outcome_.status) + " before", what);
    Pump(what);
  }
}

bool Process::HasEnded() {
  Pump("its end", 0);
  return Finished();
}

Outcome Process::Wait() {
  while (!Finished()) Pump(channels_[kExit] >= 0 ? "its end" : "the end of its descendants");
  return outcome_;
}

bool Process::Finished() const { return channels_ == std::array{-1, -1, -1}; }

void Process::Pump(std::string_view awaited, int wait_milliseconds) {
  if (std::chrono::steady_clock::now() > deadline_) Fail("timed out waiting for", awaited);
  std::array<pollfd, kChannelCount> polled{};
  for (size_t i = 0; i < polled.size(); ++i) polled[i] = {channels_[i], POLLIN, 0};
  Must(TEMP_FAILURE_RETRY(poll(polled.data(), polled.size(), wait_milliseconds)), "poll");
  if (polled[kOut].revents != 0) Collect(kOut, outcome_.out);
  if (polled[kErr].revents != 0) Collect(kErr, outcome_.err);
  if (polled[kExit].revents != 0) Reap();
}

void Process::Collect(Channel channel, std::string& text) {
  std::array<char, 1 << 16> buffer;
  ssize_t count = read(channels_[channel], buffer.data(), buffer.size());
  // This is how a terminal says that its other side has been closed.
  if (count < 0 && errno == EIO) count = 0;
  text.append(buffer.data(), Must(count, "read"));
  if (count == 0) Close(channels_[channel]);
}

void Process::Reap() {
  int status = 0;
  Must(waitpid(pid_, &status, 0), "waitpid");
  outcome_.killed_by_signal = WIFSIGNALED(status);
  outcome_.dumped_core = WIFSIGNALED(status) && WCOREDUMP(status) != 0;
  outcome_.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  Close(channels_[kExit]);
}

void Process::Fail(std::string_view problem, std::string_view awaited) const {
  std::ostringstream message;
  message << "$ " << outcome_.command << '\n' << problem << ' ' << awaited;
  PrintOutput(message, outcome_);
  throw std::runtime_error(message.str());
}

}  // namespace mvx::test
