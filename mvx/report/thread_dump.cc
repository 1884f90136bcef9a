#include "mvx/report/thread_dump.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace mvx {
namespace {

// More than a report shows, since the summary comes last.
constexpr std::size_t kMaxSanitizerText = std::size_t{256} << 10;

// Fills `items`, and drops those that the file is too short for.
template <typename Items>
void read_into(Items& items, std::size_t count, int file, std::uint64_t offset) {
  items.resize(count);
  const ssize_t size =
      pread(file, items.data(), std::span(items).size_bytes(), static_cast<off_t>(offset));
  items.resize(std::max<ssize_t>(size, 0) / sizeof items[0]);
}

// Merely loading a bool that is neither 0 nor 1 is undefined.
void repair(bool& flag) {
  std::uint8_t byte = 0;
  std::memcpy(&byte, &flag, 1);
  flag = byte != 0;
}

void repair(protocol::Samples& samples, std::span<protocol::DescriptorName> names) {
  for (protocol::Sample& sample : samples) {
    repair(sample.exists);
    repair(sample.is_cut);
    sample.size = std::min<std::size_t>(sample.size, sample.bytes.size());
  }
  for (protocol::DescriptorName& name : names) name.back() = '\0';
}

}  // namespace

std::unique_ptr<const ThreadDump> read_dump(const Descriptor* file) {
  if (file == nullptr) return nullptr;
  auto dump = std::make_unique<ThreadDump>();
  protocol::Evidence& evidence = dump->evidence;
  if (pread(file->get(), &evidence, sizeof evidence, 0) != sizeof evidence) return nullptr;
  repair(evidence.is_interrupted);
  repair(evidence.is_page_fault);
  repair(evidence.was_writing);
  repair(evidence.own_samples, evidence.own_descriptors);
  repair(evidence.leader_samples, evidence.leader_descriptors);
  evidence.input_source.back() = '\0';

  std::uint64_t offset = sizeof evidence;
  read_into(dump->modules, std::min<std::size_t>(evidence.module_count, protocol::kMaxModules),
            file->get(), offset);
  for (protocol::Module& module : dump->modules) module.path.back() = '\0';
  offset += evidence.module_count * sizeof(protocol::Module);
  read_into(dump->stack, std::min<std::size_t>(evidence.stack_size, protocol::kMaxStackCopy),
            file->get(), offset);
  offset += evidence.stack_size;
  read_into(dump->sanitizer_text, kMaxSanitizerText, file->get(), offset);
  return dump;
}

}  // namespace mvx
