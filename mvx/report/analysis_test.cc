#include "mvx/report/analysis.h"

#include <fcntl.h>
#include <link.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <cstring>
#include <span>

#include "mvx/report/report_json.h"
#include "mvx/report/sanitizer_text.h"

namespace mvx {
namespace {

using Catch::Contains;
using protocol::DivergenceKind;

constexpr std::uint64_t kLeaders = std::uint64_t{0x21} << 40;
constexpr std::uint64_t kFollowers = std::uint64_t{0x32} << 40;
constexpr auto kFault = static_cast<std::uint64_t>(protocol::Pseudo::kFault);

template <typename T>
std::string raw_bytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::shared_ptr<const Descriptor> file_with(const std::string& bytes) {
  auto file = std::make_shared<const Descriptor>(memfd_create("evidence", MFD_CLOEXEC));
  REQUIRE(write(file->get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  return file;
}

std::shared_ptr<const Descriptor> file_with(ThreadDump dump) {
  dump.evidence.module_count = dump.modules.size();
  dump.evidence.stack_size = dump.stack.size();
  std::string bytes = raw_bytes(dump.evidence);
  for (const protocol::Module& module : dump.modules) bytes += raw_bytes(module);
  return file_with(bytes + dump.stack + dump.sanitizer_text);
}

int add_modules(dl_phdr_info* object, std::size_t /*size*/, void* dump) {
  const char* path = object->dlpi_name[0] == '\0' ? "/proc/self/exe" : object->dlpi_name;
  struct stat status{};
  if (stat(path, &status) != 0) return 0;
  for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const std::uint64_t start = object->dlpi_addr + segment.p_vaddr;
    protocol::Module module{
        start, start + segment.p_memsz, segment.p_offset, {status.st_dev, status.st_ino}, 0, {}};
    std::string_view(path).copy(module.path.data(), module.path.size());
    static_cast<ThreadDump*>(dump)->modules.push_back(module);
  }
  return 0;
}

[[gnu::noinline]] ThreadDump take_dump() {
  ThreadDump dump;
  dl_iterate_phdr(add_modules, &dump);
  dump.stack.resize(protocol::kMaxStackCopy);
  // Through the kernel, since a sanitizer would object to the copy.
  const Descriptor memory(open("/proc/self/mem", O_RDONLY | O_CLOEXEC));
  ucontext_t context;
  getcontext(&context);
  protocol::Evidence& evidence = dump.evidence;
  std::memcpy(evidence.registers.data(), context.uc_mcontext.gregs, sizeof evidence.registers);
  evidence.stack_start = evidence.registers[kRsp];
  dump.stack.resize(pread(memory.get(), dump.stack.data(), dump.stack.size(),
                          static_cast<off_t>(evidence.stack_start)));
  return dump;
}

Finding finding_of(DivergenceKind kind, const protocol::Entry& followers) {
  Finding finding{1, divergence_without_calls(kind), "", kLeaders, kFollowers};
  finding.divergence.leader = {SYS_write, {4, 0x1000, 8}};
  finding.divergence.follower = followers;
  return finding;
}

Finding data(std::string_view leaders, std::string_view followers) {
  Finding finding = finding_of(DivergenceKind::kData, {SYS_write, {4, 0x1000, 8}});
  protocol::Divergence& divergence = finding.divergence;
  divergence.has_excerpts = true;
  divergence.first_difference = std::ranges::mismatch(leaders, followers).in1 - leaders.begin();
  std::ranges::copy(leaders, divergence.leader_bytes.bytes.begin());
  std::ranges::copy(followers, divergence.follower_bytes.bytes.begin());
  divergence.leader_bytes.size = divergence.follower_bytes.size = leaders.size();
  return finding;
}

Analysis analyse_with(Finding finding, const ThreadDump& dump) {
  finding.follower_evidence = file_with(dump);
  return analyse(finding);
}

TEST_CASE("a backtrace names the functions, and the signature goes by them") {
  ThreadDump dump = take_dump();
  const Analysis analysis = analyse_with(data("a", "b"), dump);
  REQUIRE(analysis.follower.backtrace.size() > 2);
  CHECK_THAT(analysis.follower.backtrace[0].function, Contains("take_dump"));
  CHECK_THAT(analysis.message, Contains("take_dump"));
  CHECK(analyse_with(data("xc", "xd"), dump).signature == analysis.signature);
  CHECK(analyse_with(data("a", "b"), take_dump()).signature != analysis.signature);

  SECTION("after a call through the leader's pointer") {
    auto& registers = dump.evidence.registers;
    dump.stack.insert(0, raw_bytes(std::exchange(registers[kRip], kLeaders)));
    dump.evidence.stack_start = registers[kRsp] -= 8;
    const Analysis crash = analyse_with(
        finding_of(DivergenceKind::kCrash, {kFault, {SIGSEGV, kLeaders, kLeaders}}), dump);
    CHECK(crash.follower.backtrace.size() == analysis.follower.backtrace.size());
    CHECK(crash.hint.name == kForeignPointer);
  }
  SECTION("but not from a file that has been replaced") {
    for (protocol::Module& module : dump.modules) ++module.identity.inode;
    const Frame frame = analyse_with(data("a", "b"), dump).follower.backtrace.at(0);
    CHECK(frame.function.empty());
    CHECK(frame.module == "/proc/self/exe");
  }
}

TEST_CASE("leaks and uninitialised bytes are recognised") {
  ThreadDump dump;
  dump.evidence.heap_start = kFollowers;
  dump.evidence.heap_end = kFollowers + 0x9000;
  const auto hint = [&](std::uint64_t leaders, std::uint64_t followers) {
    return analyse_with(data(raw_bytes(leaders), raw_bytes(followers)), dump).hint;
  };
  CHECK(hint(kLeaders + 64, kFollowers + 64).name == kAddressLeak);
  CHECK_THAT(hint(kLeaders + 64, kFollowers + 64).text, Contains("the heap"));
  CHECK(hint(kLeaders >> 12, kFollowers >> 12).name == kUninitialised);
  CHECK(hint(kLeaders ^ kLeaders >> 12, kFollowers ^ kFollowers >> 12).name == kUninitialised);
  CHECK(hint(0, 0xbebebebe).name == kUninitialised);
  CHECK(hint(1, 2).name.empty());
}

TEST_CASE("calls are decoded") {
  ArgumentDetails details;
  details[0].descriptor_name = "pipe";
  details[1].bytes = "a\x1b";
  CHECK(call_text({SYS_openat, {3, 1, O_WRONLY | O_CREAT, 0644}}, details) ==
        R"(openat(3<pipe>, "a\x1b", O_WRONLY|O_CREAT, 0644))");
  details[1].bytes = raw_bytes(sockaddr_in{AF_INET, htons(80), {htonl(INADDR_LOOPBACK)}, {}});
  CHECK(call_text({SYS_connect, {3, 1, 16}}, details) ==
        "connect(3<pipe>, {AF_INET, 127.0.0.1:80}, 16)");
  CHECK(call_text({SYS_kill, {7, SIGTERM}}, {}) == "kill(7, SIGTERM)");
}

TEST_CASE("a sanitizer's frames and numbers are left out") {
  CHECK(sanitizer_bug_type("==7==ERROR\nSUMMARY: AddressSanitizer: double-free s.c:4 in f\n") ==
        "double-free");
  CHECK(sanitizer_bug_type("s.c:4:2: runtime error: shift exponent 40 is too large\n") ==
        "shift exponent");
  Backtrace backtrace = {{.function = "abort", .module = "/lib/libc.so.6"},
                         {.module = "/lib/libasan.so.8"},
                         {.function = "reply", .module = "/server"},
                         {.module = "/lib/libasan.so.8"}};
  drop_sanitizer_frames(backtrace);
  CHECK(backtrace.at(0).function == "reply");
}

TEST_CASE("damaged evidence still gives a report of bounded size") {
  Finding finding = data("a", "b");
  for (const std::size_t size : {std::size_t{9}, sizeof(protocol::Evidence), 2 * kLargestReport}) {
    finding.leader_evidence = finding.follower_evidence = file_with(std::string(size, '\xff'));
    Analysis analysis = analyse(finding);
    const std::string junk(512, '\1');
    analysis.sanitizer_text.assign(size, '\1');
    analysis.follower.backtrace.assign(64, {junk, junk, 1, junk});
    CHECK(report_json(finding, analysis, 0).size() <= kLargestReport);
  }
}

}  // namespace
}  // namespace mvx
