#include "tests/harness/scratch.h"

#include <unistd.h>

#include <cerrno>
#include <sstream>
#include <stdexcept>
#include <system_error>

#include "tests/harness/descendants.h"

namespace mvx::test {

namespace fs = std::filesystem;

Scratch::Scratch(User user) : user_(user) {
  AdoptOrphans();
  for (const fs::path& folder : {work(), state(), runtime()}) {
    fs::create_directory(folder);
    // A server that root starts may run its workers as another user.
    HandOver(folder, folder == work() ? 0755 : 0700);
  }
}

Scratch::~Scratch() { KillDescendants(); }

std::string Scratch::Write(std::string_view name, std::string_view text, int permissions) const {
  const fs::path path = work() / name;
  WriteFile(path, text);
  HandOver(path, permissions);
  return path;
}

Process Scratch::Start(const Words& words, std::chrono::seconds time_limit, Streams streams) const {
  return Process({
      .words = words,
      // Without /usr/local, which may hold other builds than Debian's.
      .environment =
          Concat({{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C", "HOME=" + work().string(),
                   "TMPDIR=" + work().string(), "XDG_STATE_HOME=" + state().string(),
                   "XDG_RUNTIME_DIR=" + runtime().string(), "MVX_SCOPE=" + root_.path().string()},
                  variables_}),
      .folder = work(),
      .user = user_,
      .time_limit = time_limit,
      .streams = streams,
  });
}

Outcome Scratch::Run(const Words& words) const {
  Process process = Start(words);
  process.CloseInput();
  return process.Wait();
}

std::string Scratch::Output(const Words& words) const {
  const Outcome outcome = Run(words);
  if (outcome.status != 0) throw std::runtime_error((std::ostringstream() << outcome).str());
  return outcome.out;
}

void Scratch::HandOver(const fs::path& path, int permissions) const {
  if (user_ == User::kOrdinary && AmRoot() && chown(path.c_str(), kNobody, kNobody) != 0) {
    throw std::system_error(errno, std::generic_category(), path.string());
  }
  fs::permissions(path, static_cast<fs::perms>(permissions));
}

}  // namespace mvx::test
