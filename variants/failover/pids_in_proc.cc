#include "variants/failover/pids_in_proc.h"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "variants/engine/buffers.h"
#include "variants/proc/proc_files.h"
#include "variants/state/virtual_pids.h"

namespace variants {
namespace {

using interpose::after;
using interpose::first;

constexpr std::size_t kLongestText = 8 * kKiB;
using FileText = Text<kLongestText>;

enum class Id { kOther, kPid, kGroup, kSession };

// Copies `text` up to and including the first of `ends`, with the id in it translated.
template <typename Out>
void copy_field(Out& out, std::string_view& text, Id id, std::string_view ends) {
  const std::string_view field = first(text, text.find_first_of(ends));
  const protocol::Handover& handover = the_variant.run().handover;
  const std::optional<int> real = id != Id::kOther ? interpose::parse_decimal(field) : std::nullopt;
  if (!real) {
    out << field;
  } else {
    out << (id == Id::kPid
                ? translate_pid(*real)
                : handover.translate(*real, id == Id::kGroup ? handover.group : handover.session));
  }
  out << first(after(text, field.size()), 1);
  text = after(text, field.size() + 1);
}

// It reads "PID (NAME) STATE PARENT GROUP SESSION ...", and the name may hold anything.
void translate_stat(FileText& out, std::string_view text) {
  copy_field(out, text, Id::kPid, " ");
  const std::size_t name_size = text.rfind(')') + 2;
  out << first(text, name_size);
  text = after(text, name_size);
  for (const Id id : {Id::kOther, Id::kPid, Id::kGroup, Id::kSession})
    copy_field(out, text, id, " ");
  out << text;
}

void translate_status(FileText& out, std::string_view text) {
  constexpr std::string_view kOfPids[] = {"Tgid:", "Pid:", "PPid:", "NStgid:", "NSpid:"};
  while (!text.empty()) {
    const std::string_view label = first(text, text.find('\t'));
    copy_field(out, text, Id::kOther, "\t\n");
    const Id id = std::ranges::count(kOfPids, label) != 0 ? Id::kPid
                  : label == "NSpgid:"                    ? Id::kGroup
                  : label == "NSsid:"                     ? Id::kSession
                                                          : Id::kOther;
    if (id != Id::kOther) copy_field(out, text, id, "\t\n");
  }
}

// Whether the entry of a folder in /proc is a process or a thread, rather than a descriptor.
bool is_task(int folder, std::string_view name) {
  struct statfs file_system{};
  struct stat status{};
  Text<32> path;
  return !failed(sys(SYS_fstatfs, folder, &file_system)) &&
         file_system.f_type == PROC_SUPER_MAGIC &&
         !failed(sys(SYS_newfstatat, folder, (path << name << "/stat").c_str(), &status, 0));
}

}  // namespace

bool has_pids_inside(Address path) {
  std::array<char, 64> storage;
  if (failed(interpose::copy_string(storage, path))) return false;
  const std::string_view text = storage.data();
  const std::string_view name = after(text, text.rfind('/'));
  return text.size() > name.size() + sizeof "/proc" && (name == "/stat" || name == "/status");
}

std::optional<long> read_with_known_pids(Call& call) {
  const bool has_position = call.description.does(Action::kReadAt);
  const auto file = static_cast<int>(call.real[0]);
  const long offset =
      has_position ? static_cast<long>(call.arguments[3]) : sys(SYS_lseek, file, 0, SEEK_CUR);
  std::array<char, kLongestText - 64> real;
  const long size = sys(SYS_pread64, file, real.data(), real.size(), 0);
  if (failed(size) || offset < 0 || size == std::ssize(real)) return std::nullopt;

  FileText known;
  const std::string_view text(real.data(), size);
  interpose::begins(text, "Name:") ? translate_status(known, text) : translate_stat(known, text);
  std::string_view rest = after(known.view(), offset);
  long result = 0;
  const auto give = [&](Address start, std::size_t room) {
    const std::string_view part = first(rest, room);
    rest = after(rest, part.size());
    const bool is_stored = result >= 0 && copy_to_program(start, part.data(), part.size());
    result = is_stored ? result + std::ssize(part) : -EFAULT;
  };
  for_each_data_segment(call, kAllData, give);
  if (!has_position && result > 0) sys(SYS_lseek, file, offset + result, SEEK_SET);
  return result;
}

long name_known_pid_in_link(const Call& call, long size) {
  const int path_index = *call.description.paths;
  std::array<char, 32> path;
  if (failed(interpose::copy_string(path, call.arguments[path_index]))) return size;
  const std::string_view name = path.data();
  if (name != "/proc/self" && name != "/proc/thread-self") return size;
  Text<32> link;
  link << static_cast<pid_t>(call.replica.process->pid);
  if (name != "/proc/self") link << "/task/" << static_cast<pid_t>(call.replica.tid);
  const std::string_view target = first(link.view(), call.amount(path_index + 2));
  copy_to_program(call.arguments[path_index + 1], target.data(), target.size());
  return std::ssize(target);
}

long list_known_pids(const Call& call, long size) {
  constexpr std::size_t kNameOffset = offsetof(dirent64, d_name);
  constexpr std::size_t kLengthOffset = offsetof(dirent64, d_reclen);
  const Address buffer = call.arguments[1];
  for (long at = 0; !has_old_entries(call) && at < size;) {
    std::uint16_t length = load<std::uint16_t>(buffer + at + kLengthOffset).value_or(0);
    std::array<char, 12> name;
    const std::optional<int> real = !failed(interpose::copy_string(name, buffer + at + kNameOffset))
                                        ? interpose::parse_decimal(name.data())
                                        : std::nullopt;
    if (real && translate_pid(*real) != *real && is_task(call.integer(0), name.data())) {
      Text<12> known;
      known << translate_pid(*real);
      const long growth = std::max<long>(
          static_cast<long>(align_up(kNameOffset + known.view().size() + 1, 8)) - length, 0);
      if (size + growth <= static_cast<long>(call.amount(2))) {
        auto* rest = reinterpret_cast<std::byte*>(buffer + at + length);
        __builtin_memmove(rest + growth, rest, size - at - length);
        size += growth;
        length += growth;
        store(buffer + at + kLengthOffset, length);
        copy_to_program(buffer + at + kNameOffset, known.c_str(), known.view().size() + 1);
      }
    }
    at += std::max<long>(length, 1);
  }
  return size;
}

}  // namespace variants
