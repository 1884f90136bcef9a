#include "mvx/recording/entries.h"

#include <nlohmann/json.hpp>

namespace mvx::recording {
namespace {

// Its parser and its destructor do not recurse, so deep nesting cannot overflow the stack.
using Node = nlohmann::json;

struct Malformed {};

// Copies values into a JSON object, or out of one. One list of fields thus serves both directions.
struct Codec {
  template <typename T>
  void field(const char* key, T& value) const {
    if (!reads || node.contains(key)) transfer(node[key], value);
  }

  template <typename Enum>
  void choice(const char* key, Enum& value,
              std::initializer_list<std::pair<Enum, std::string_view>> names) const {
    if (reads && !node.contains(key)) return;
    const auto found = std::ranges::find_if(names, [&](const auto& name) {
      return reads ? node[key] == name.second : value == name.first;
    });
    require(found != names.end());
    value = found->first;
    node[key] = found->second;
  }

  // The first `count` of `items`.
  template <typename Items, typename Count = std::size_t>
  void list(const char* key, Items& items, Count&& count = Count{std::tuple_size_v<Items>}) const {
    Node& array = node.emplace(key, Node::array()).first.value();
    require(array.is_array() && array.size() <= items.size());
    if (reads) count = array.size();
    for (std::size_t i = 0; i < count; ++i) transfer(array[i], items.at(i));
  }

  template <typename T>
  void list(const char* key, std::vector<T>& items) const {
    Node& array = node.emplace(key, Node::array()).first.value();
    require(array.is_array());
    if (reads) items.resize(array.size());
    for (std::size_t i = 0; i < items.size(); ++i) transfer(array[i], items[i]);
  }

  template <typename T>
  void transfer(Node& stored, T& value) const {
    if constexpr (std::is_class_v<T>) {
      require(!reads || stored.is_object());
      describe(Codec{stored, reads}, value);
    } else if (!reads) {
      stored = value;
    } else if constexpr (std::is_same_v<T, bool>) {
      require(stored.is_boolean());
      value = stored;
    } else {
      require(stored.is_number_unsigned()
                  ? std::in_range<T>(stored.get<std::uint64_t>())
                  : stored.is_number_integer() && std::in_range<T>(stored.get<std::int64_t>()));
      value = stored;
    }
  }

  static void require(bool holds) {
    if (!holds) throw Malformed{};
  }

  Node& node;
  bool reads;
};

void describe(Codec codec, protocol::FileIdentity& identity) {
  codec.field("device", identity.device);
  codec.field("inode", identity.inode);
}

void describe(Codec codec, protocol::Detour& detour) {
  using enum protocol::Detour::Kind;
  codec.field("offset", detour.file_offset);
  codec.choice("kind", detour.kind,
               {{kOutput, "output"},
                {kSeed, "seed"},
                {kStaleInput, "stale-input"},
                {kInTurn, "in-turn"},
                {kSeedInEax, "seed-in-eax"},
                {kResult, "result"},
                {kCounted, "counted"},
                {kPlaintext, "plaintext"},
                {kPlaintextWithCount, "plaintext-with-count"},
                {kEndOfPlaintext, "end-of-plaintext"},
                {kString, "string"},
                {kAllocates, "allocates"},
                {kAllocatesCleared, "allocates-cleared"},
                {kReallocates, "reallocates"},
                {kFrees, "frees"},
                {kSkipped, "skipped"}});
  codec.field("buffer_argument", detour.buffer_argument);
  codec.field("size_argument", detour.size_argument);
  codec.field("replaced_size", detour.replaced_size);
  codec.field("displacement_at", detour.displacement_at);
  codec.list("moved", detour.moved, detour.moved_size);
}

void describe(Codec codec, protocol::KnownFile& file) {
  describe(codec, file.identity);
  codec.field("changed_at", file.changed_at);
  codec.field("installed", file.installed);
  codec.field("needs_common_addresses", file.needs_common_addresses);
  codec.field("needs_code_layout", file.needs_code_layout);
  codec.list("detours", file.detours, file.detour_count);
  codec.field("searched_start", file.sites.searched_start);
  codec.field("searched_end", file.sites.searched_end);
  codec.field("has_other_counter", file.sites.has_other_counter);
  codec.field("has_other_cpuid", file.sites.has_other_cpuid);
  codec.list("sites", file.sites.offsets, file.sites.count);
}

void describe(Codec codec, timespec& time) {
  codec.field("sec", time.tv_sec);
  codec.field("nsec", time.tv_nsec);
}

void describe(Codec codec, struct stat& status) {
  codec.field("dev", status.st_dev);
  codec.field("ino", status.st_ino);
  codec.field("nlink", status.st_nlink);
  codec.field("mode", status.st_mode);
  codec.field("uid", status.st_uid);
  codec.field("gid", status.st_gid);
  codec.field("rdev", status.st_rdev);
  codec.field("size", status.st_size);
  codec.field("blksize", status.st_blksize);
  codec.field("blocks", status.st_blocks);
  codec.field("atime", status.st_atim);
  codec.field("mtime", status.st_mtim);
  codec.field("ctime", status.st_ctim);
}

void describe(Codec codec, Settings& settings) {
  using enum protocol::Lockstep;
  codec.field("blocked_signals", settings.blocked_signals);
  codec.field("ignored_signals", settings.ignored_signals);
  codec.field("stack_limit", settings.stack_limit);
  codec.list("windows", settings.windows);
  codec.list("standard_streams", settings.standard_streams);
  codec.field("failover", settings.failover);
  codec.choice("lockstep", settings.lockstep,
               {{kOff, "off"}, {kSensitive, "sensitive"}, {kAll, "all"}});
  codec.field("relaxed", settings.relaxed);
  codec.field("rewrite", settings.rewrite);
  codec.field("trap_cpuid", settings.trap_cpuid);
  codec.field("layouts_differ", settings.layouts_differ);
  codec.field("has_code_layout", settings.has_code_layout);
  codec.field("common_window", settings.common_window);
  codec.field("has_checkpoint", settings.has_checkpoint);
}

void describe(Codec codec, Checkpoint::Process& process) {
  codec.field("slot", process.slot);
  codec.field("parent", process.parent);
  codec.field("stack_limit", process.stack_limit);
}

void describe(Codec codec, Checkpoint::Thread& thread) {
  codec.field("slot", thread.slot);
  codec.field("generation", thread.generation);
  codec.field("ring_size", thread.ring_size);
  codec.field("position", thread.position);
  codec.field("progress", thread.progress);
  codec.field("has_ended", thread.has_ended);
  codec.field("is_closed", thread.is_closed);
}

void describe(Codec codec, Checkpoint& checkpoint) {
  codec.list("processes", checkpoint.processes);
  codec.list("threads", checkpoint.threads);
  codec.field("ticket", checkpoint.ticket);
  codec.field("shared_anonymous_count", checkpoint.shared_anonymous_count);
  codec.field("pipe_count", checkpoint.pipe_count);
  codec.field("pointer_forms", checkpoint.pointer_forms);
  codec.field("is_first_build", checkpoint.is_first_build);
}

void describe(Codec codec, Handover& handover) {
  codec.field("window", handover.window);
  codec.field("is_first_build", handover.is_first_build);
  codec.field("is_other_build", handover.is_other_build);
  codec.field("after_crash", handover.after_crash);
  codec.list("representatives", handover.representatives);
}

void describe(Codec codec, End& end) {
  using enum End::Cause;
  codec.choice("cause", end.cause,
               {{kExit, "exit"},
                {kSizeLimit, "size-limit"},
                {kWriteError, "write-error"},
                {kReport, "report"},
                {kPromotion, "promotion"}});
  codec.field("status", end.status);
}

}  // namespace

template <typename T>
std::string encode(T value) {
  Node node;
  Codec{node, false}.transfer(node, value);
  return node.dump();
}

template <typename T>
std::optional<T> decode(std::string_view body) try {
  Node node = Node::parse(body, nullptr, false);
  T value{};
  Codec{node, true}.transfer(node, value);
  return value;
} catch (const Malformed&) {
  return std::nullopt;
}

template std::string encode(Settings);
template std::string encode(Handover);
template std::string encode(Checkpoint);
template std::string encode(End);
template std::string encode(protocol::KnownFile);
template std::string encode(protocol::FileIdentity);
template std::optional<Settings> decode(std::string_view);
template std::optional<Handover> decode(std::string_view);
template std::optional<Checkpoint> decode(std::string_view);
template std::optional<End> decode(std::string_view);
template std::optional<protocol::KnownFile> decode(std::string_view);
template std::optional<protocol::FileIdentity> decode(std::string_view);

}  // namespace mvx::recording
