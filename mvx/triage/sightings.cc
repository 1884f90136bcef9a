#include "mvx/triage/sightings.h"

#include <sys/mman.h>

#include "mvx/base/error.h"
#include "mvx/base/file.h"
#include "mvx/base/text.h"

namespace mvx::triage {
namespace {

// A follower could send a file of any size.
constexpr std::size_t kMostEvidence = std::size_t{2} << 20;

// The reason and the two files of evidence follow it.
struct Header {
  Sighting::Kind kind;
  std::uint64_t value;
  std::uint32_t entry;
  bool has_started;
  bool has_code_layout;
  unsigned variant;
  std::uint32_t slot;
  protocol::Divergence divergence;
  std::uint64_t leader_window;
  std::uint64_t follower_window;
  std::optional<protocol::Displacement> displacement;
  bool has_heap_fill;
  std::array<std::size_t, 3> sizes;
};

std::string contents_of(const std::shared_ptr<const Descriptor>& file) {
  if (!file) return {};
  std::string bytes(std::min<std::size_t>(status_of(file->get()).st_size, kMostEvidence), '\0');
  bytes.resize(std::max<ssize_t>(pread(file->get(), bytes.data(), bytes.size(), 0), 0));
  return bytes;
}

std::shared_ptr<const Descriptor> file_with(std::string_view bytes) {
  if (bytes.empty()) return nullptr;
  auto file = std::make_shared<Descriptor>(memfd_create("mvx-evidence", MFD_CLOEXEC));
  if (!write_fully(file->get(), bytes)) throw_errno("cannot keep a thread's evidence");
  return file;
}

}  // namespace

void write_sighting(int file, const Sighting& sighting) {
  const Finding& finding = sighting.finding;
  const std::string leaders = contents_of(finding.leader_evidence);
  const std::string followers = contents_of(finding.follower_evidence);
  const Header header{sighting.kind,
                      sighting.value,
                      sighting.entry,
                      sighting.has_started,
                      sighting.has_code_layout,
                      finding.variant,
                      finding.slot,
                      finding.divergence,
                      finding.leader_window,
                      finding.follower_window,
                      finding.displacement,
                      finding.has_heap_fill,
                      {finding.reason.size(), leaders.size(), followers.size()}};
  write_fully(file, std::string(bytes_of(header)) + finding.reason + leaders + followers);
}

std::vector<Sighting> read_sightings(int file) {
  const std::string all = read_file(proc_path_of(file)).value_or("");
  std::string_view rest = all;
  const auto take = [&](std::size_t size) {
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  };
  std::vector<Sighting> sightings;
  while (rest.size() >= sizeof(Header)) {
    const auto header = value_in<Header>(take(sizeof(Header)));
    const auto [reason_size, leaders_size, followers_size] = header.sizes;
    if (rest.size() < reason_size + leaders_size + followers_size) break;
    Finding finding{.variant = header.variant,
                    .divergence = header.divergence,
                    .reason = std::string(take(reason_size)),
                    .leader_window = header.leader_window,
                    .follower_window = header.follower_window,
                    .slot = header.slot,
                    .displacement = header.displacement,
                    .has_heap_fill = header.has_heap_fill,
                    .is_brief = true};
    finding.leader_evidence = file_with(take(leaders_size));
    finding.follower_evidence = file_with(take(followers_size));
    sightings.push_back({header.kind, std::move(finding), header.value, header.entry,
                         header.has_started, header.has_code_layout});
  }
  return sightings;
}

}  // namespace mvx::triage
