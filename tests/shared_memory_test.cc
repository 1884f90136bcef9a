// Processes that share memory, files or IPC objects behave as they do natively.
#include <mqueue.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <cerrno>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"

namespace mvx::test {
namespace {

// IPC objects outlive their processes, so this removes whatever a program that failed has left.
class IpcNames {
 public:
  IpcNames() {
    while (KeyIsTaken()) ++key_;
  }
  IpcNames(const IpcNames&) = delete;
  IpcNames& operator=(const IpcNames&) = delete;

  ~IpcNames() {
    if (const int id = shmget(key_, 0, 0); id >= 0) shmctl(id, IPC_RMID, nullptr);
    if (const int id = semget(key_, 0, 0); id >= 0) semctl(id, 0, IPC_RMID);
    if (const int id = msgget(key_, 0); id >= 0) msgctl(id, IPC_RMID, nullptr);
    shm_unlink(name_.c_str());
    mq_unlink(name_.c_str());
  }

  std::string system_v_key() const { return std::to_string(key_); }
  const std::string& posix_name() const { return name_; }

 private:
  bool KeyIsTaken() const {
    return shmget(key_, 0, 0) >= 0 || semget(key_, 0, 0) >= 0 || msgget(key_, 0) >= 0;
  }

  key_t key_ = getpid();
  std::string name_ = "/mvx-test-" + std::to_string(getpid());
};

// `program` gives up with `error`, and does so in the follower too.
void CheckRefusedInAllVariants(const Words& program, int error) {
  const RunResult result = RunUnderMvx(Scratch(), {}, program);
  INFO(result);
  CHECK(result.outcome.status == 1);
  CHECK_THAT(result.outcome.out + result.outcome.err,
             Catch::Contains("(errno " + std::to_string(error) + ")"));
  CheckFollowersKeptUp(result);
}

TEST_CASE("a race on shared memory is replayed") {
  CheckAgreesWithNative({Program("racing_processes")}, {.variants = GENERATE(2, 3)});
}

TEST_CASE("a process can spin on shared memory") {
  CheckAgreesWithNative({Program("spin_across_processes")});
}

TEST_CASE("a process can be killed or stopped while it shares memory") {
  CheckAgreesWithNative(
      {Program("interrupted_sharer"), GENERATE(as<std::string>(), "kill", "term", "stop")});
}

TEST_CASE("mutexes and semaphores work between processes") {
  CheckAgreesWithNative({Program("process_shared_locks")});
}

TEST_CASE("a robust mutex tells another process of its owner's end") {
  CheckAgreesWithNative({Program("dead_mutex_owner"), GENERATE(as<std::string>(), "exit", "exec")});
}

// docs/limits.md says why followers cannot be told.
TEST_CASE("a robust mutex tells a lone leader that its owner was killed") {
  CheckAgreesWithNative({Program("dead_mutex_owner"), "kill"}, {.variants = 1});
}

TEST_CASE("a mapped file gets each store once") {
  CheckAgreesWithNative({Program("stores_reach_file")}, {.variants = GENERATE(2, 3)});
}

TEST_CASE("changes to a file show through its mapping") {
  const auto call = GENERATE(as<std::string>(), "write", "pwrite", "writev", "O_APPEND", "O_TRUNC",
                             "ftruncate", "truncate");
  const auto caller = GENERATE(as<std::string>(), "self", "child", "program");
  CheckAgreesWithNative({Program("writes_reach_mapping"), call, caller});
}

TEST_CASE("sendfile into a mapped file works alone, and is refused with followers") {
  const Words program = {Program("writes_reach_mapping"), "sendfile", "self"};
  CheckAgreesWithNative(program, {.variants = 1});
  CheckRefusedInAllVariants(program, EINVAL);
}

TEST_CASE("unrelated processes share a mapped file") {
  CheckAgreesWithNative({Program("unrelated_mappers")});
}

TEST_CASE("a mapping grows with its file") { CheckAgreesWithNative({Program("growing_mapping")}); }

TEST_CASE("a page past the end of its file gives SIGBUS") {
  CheckAgreesWithNative({Program("past_end_of_file")});
}

TEST_CASE("a new file is not mistaken for a removed one") {
  CheckAgreesWithNative({Program("replaced_files")});
}

TEST_CASE("memory from memfd_create and shm_open is shared") {
  const IpcNames names;
  CheckAgreesWithNative({Program("memory_files"), names.posix_name()});
}

TEST_CASE("System V memory is shared") {
  const IpcNames names;
  CheckAgreesWithNative({Program("system_v_memory"), names.system_v_key()});
}

TEST_CASE("System V semaphores count once") {
  const IpcNames names;
  CheckAgreesWithNative({Program("system_v_semaphores"), names.system_v_key()});
}

TEST_CASE("System V messages arrive once") {
  const IpcNames names;
  CheckAgreesWithNative({Program("system_v_messages"), names.system_v_key()});
}

TEST_CASE("POSIX messages arrive once") {
  const IpcNames names;
  CheckAgreesWithNative({Program("posix_message_queues"), names.posix_name(), "signal"});
}

TEST_CASE("a POSIX message can start a thread, under the same layout only") {
  const IpcNames names;
  const Words program = {Program("posix_message_queues"), names.posix_name(), "thread"};
  CheckAgreesWithNative(program, {.options = {"--layout", "same"}});
  CheckRefusedInAllVariants(program, ENOSYS);
}

}  // namespace
}  // namespace mvx::test
