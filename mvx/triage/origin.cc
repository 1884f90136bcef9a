#include "mvx/triage/origin.h"

#include <map>
#include <ranges>

#include "mvx/base/text.h"
#include "mvx/elf/machine_code.h"
#include "mvx/report/backtrace.h"
#include "mvx/report/differing_bytes.h"
#include "mvx/report/sanitizer_text.h"
#include "variants/protocol/hash.h"

namespace mvx::triage {
namespace {

using protocol::WatchedBytes;

constexpr std::size_t kMostCopies = 6;
constexpr std::size_t kWord = sizeof(std::uint64_t);

// A function that takes part in a bug.
struct Party {
  Frame frame;
  std::string key;  // Its name, or something that stands for that.
};

Party party_of(const Side& side, Frame frame) {
  frame.function = source_name(frame.function);
  if (!frame.function.empty()) return {frame, frame.function};
  return {frame, to_hex(fingerprint_of(side.symbols->function_at(frame.address).code))};
}

// The index of the first of the program's own frames from `start` on, or the backtrace's size.
std::size_t first_own(const Backtrace& frames, std::size_t start = 0) {
  while (start < frames.size() && is_of_runtime(frames[start], frames)) ++start;
  return start;
}

bool has_own_frame(const Backtrace& frames) { return first_own(frames) < frames.size(); }

// The frame whose part of the stack has `address`, or null.
const Frame* owner_of(const Backtrace& frames, std::uint64_t address) {
  const Frame* owner = nullptr;
  for (const Frame& frame : frames) {
    if (frame.stack_pointer > address) return owner;
    if (!frame.has_left && !frame.is_inlined && !frame.module.empty()) owner = &frame;
  }
  return nullptr;
}

bool is_on_stack(const Side& side, const Party& party) {
  return std::ranges::any_of(side.backtrace, [&](const Frame& frame) {
    return !frame.module.empty() && party_of(side, frame).key == party.key;
  });
}

WatchedBytes word_at(std::uint64_t address, std::uint64_t value) {
  WatchedBytes word{address, kWord, 0, 0, {}};
  std::memcpy(word.bytes.data(), &value, kWord);
  return word;
}

std::uint64_t word_on_stack(const ThreadDump& dump, std::uint64_t address) {
  const std::uint64_t offset = address - dump.evidence.stack_start;
  return offset < dump.stack.size()
             ? value_in<std::uint64_t>(std::string_view(dump.stack).substr(offset))
             : 0;
}

WatchedBytes differing_bytes(const protocol::Divergence& divergence, Stretch stretch) {
  const std::string_view text = text_of(divergence.follower_bytes);
  stretch.size = std::min({stretch.size, text.size() - stretch.start, WatchedBytes::kMost});
  const std::size_t before = std::min(stretch.start, WatchedBytes::kMost);
  const std::string_view all =
      text.substr(stretch.start - before, before + stretch.size + WatchedBytes::kMost);
  WatchedBytes bytes{divergence.follower_address + stretch.start - first_stretch(divergence).start,
                     static_cast<std::uint8_t>(stretch.size),
                     static_cast<std::uint8_t>(before),
                     static_cast<std::uint8_t>(all.size() - before - stretch.size),
                     {}};
  std::ranges::copy(all, bytes.bytes.begin());
  return bytes;
}

class Search {
 public:
  Search(Suspect& suspect, const Watcher& watch)
      : suspect_(suspect),
        watch_(watch),
        variant_(suspect.is_leaders ? 0 : std::max(suspect.finding.variant, 1U)) {}

  Origin run() {
    Side& side = suspect_.side();
    const protocol::Divergence& divergence = suspect_.finding.divergence;
    if (side.dump == nullptr) {
      // There is nothing to go by but the class.
    } else if (suspect_.bug == Bug::kHang) {
      blame_loop(side);
    } else if (suspect_.bug == Bug::kStackExhaustion) {
      blame_recursion(side);
    } else if (suspect_.is_leaders || divergence.kind == protocol::DivergenceKind::kCrash ||
               crash_signal(divergence.follower) != 0) {
      blame_crash(side);
    } else if (divergence.follower_address != 0 && first_stretch(divergence).size != 0) {
      blame_producer(side);
    } else {
      blame(innermost(side));
    }
    protocol::Hash hash;
    hash.add(class_of(suspect_.bug).name);
    if (suspect_.bug == Bug::kAbort) hash.add(sanitizer_bug_type(suspect_.analysis.sanitizer_text));
    for (const std::string& key : keys_) hash.add(key);
    origin_.signature = fmt::format("{:08x}", static_cast<std::uint32_t>(hash.value()));
    return std::move(origin_);
  }

 private:
  // The first to be blamed is the one that the finding names.
  void blame(const std::optional<Party>& party) {
    if (!party || std::ranges::count(keys_, party->key) != 0) return;
    keys_.push_back(party->key);
    if (!origin_.frame) origin_.frame = party->frame;
  }

  struct Store {
    Side side;
    std::uint64_t source;
    std::uint32_t entry;
  };

  std::optional<Store> watch(const protocol::Watchpoint& watchpoint) const {
    const std::optional<Sighting> hit = watch_(variant_, watchpoint);
    if (!hit) return std::nullopt;
    Side side = examine(hit->finding.follower_evidence.get(), protocol::kNoCall, {}, true);
    if (!side.dump) return std::nullopt;
    return Store{std::move(side), hit->value, hit->entry};
  }

  // A backtrace shows a function that has left by a jump only if it was called directly. For a call
  // through a pointer, a replay says where that has led.
  void add_tail_caller(Side& side, std::size_t index) const {
    Backtrace& frames = side.backtrace;
    const Frame& caller = frames[index];
    const bool is_at_call = index != 0
                                ? !frames[index - 1].is_inlined && !frames[index - 1].has_left
                                : !side.symbols->is_code(side.dump->evidence.registers[kRip]);
    if (!is_at_call) return;
    const Symbols::Function function = side.symbols->function_at(caller.address);
    if (call_before(function.code, function.start, caller.address + 1) != 0) return;
    const std::uint64_t slot = caller.stack_pointer - kWord;
    const auto hit =
        watch_(variant_, {word_at(slot, caller.address + 1), true, until_, last_entry_});
    std::optional<Frame> frame =
        hit ? tail_caller(*side.symbols, hit->value, index != 0 ? &frames[index - 1] : nullptr)
            : std::nullopt;
    if (!frame || is_runtime_module(frame->module)) return;
    frame->stack_pointer = slot;
    frames.insert(frames.begin() + static_cast<std::ptrdiff_t>(index), *frame);
  }

  // The innermost of the program's own functions for which `is_helper` does not hold.
  std::optional<Party> innermost(Side& side,
                                 const std::function<bool(const Frame&)>& is_helper = {}) const {
    const Backtrace& frames = side.backtrace;
    for (std::size_t at = first_own(frames); at < frames.size(); at = first_own(frames, at + 1)) {
      add_tail_caller(side, at);
      if (!is_helper || !is_helper(frames[at]) || first_own(frames, at + 1) == frames.size())
        return party_of(side, frames[at]);
    }
    return std::nullopt;
  }

  // A function that formats or allocates for others is not the one that has chosen the bytes.
  std::optional<Party> producer_in(Side& side) const {
    return innermost(side, [&](const Frame& frame) {
      return lower_case(source_name(frame.function)).ends_with("alloc") ||
             (!frame.is_inlined && is_variadic(side.symbols->function_at(frame.address).code));
    });
  }

  // Which of the functions that are inlined in a loop is running is a matter of chance.
  void blame_loop(const Side& side) {
    const Backtrace& frames = side.backtrace;
    std::size_t at = first_own(frames);
    while (at < frames.size() && frames[at].is_inlined) ++at;
    if (at < frames.size()) blame(party_of(side, frames[at]));
  }

  // So is which of the functions in a recursion meets the end of the stack.
  void blame_recursion(Side& side) {
    std::map<std::string, std::pair<int, Party>> counts;
    for (const Frame& frame : own_frames(side.backtrace)) {
      const Party party = party_of(side, frame);
      ++counts.try_emplace(party.key, 0, party).first->second.first;
    }
    for (const auto& [key, entry] : counts) {
      if (entry.first > 2) return blame(entry.second);
    }
    blame(innermost(side));
  }

  // After a return to a bad address, the function is gone. It shows in the store to its frame.
  bool blame_overwritten_frame(const Side& side) {
    const ThreadDump& dump = *side.dump;
    const std::uint64_t target = dump.evidence.registers[kRip];
    const std::uint64_t slot = dump.evidence.registers[kRsp] - kWord;
    if (side.symbols->is_code(target) || word_on_stack(dump, slot) != target ||
        side.symbols->is_code(word_on_stack(dump, slot + kWord) - 1))
      return false;
    const std::optional<Store> store = watch({word_at(slot, target), false, {}, 0});
    if (!store) return false;
    const Backtrace& frames = store->side.backtrace;
    const auto victim =
        std::ranges::find_if(frames.rbegin(), frames.rend(), [&](const Frame& frame) {
          return frame.stack_pointer <= slot && !is_of_runtime(frame, frames);
        });
    if (victim == frames.rend()) return false;
    origin_.steps.push_back({"overwritten", frames});
    blame(party_of(store->side, *victim));
    return true;
  }

  void blame_crash(Side& side) {
    if (blame_overwritten_frame(side)) return;
    blame(innermost(side));
    // A function that does nothing but abort stands for all who call it.
    const Backtrace& frames = side.backtrace;
    const std::size_t at = first_own(frames);
    if (at == 0 || at >= frames.size() || frames[at - 1].function != "abort") return;
    const std::string symbol = side.symbols->symbol_at(frames[at].address).function;
    const bool is_helper =
        frames[at].is_inlined || (symbol.find(".cold") == std::string::npos &&
                                  !may_return(side.symbols->function_at(frames[at].address).code));
    if (const std::size_t next = first_own(frames, at + 1); is_helper && next < frames.size())
      blame(party_of(side, frames[next]));
  }

  // Follows the bytes back from the call, and returns the stores, the latest first. `target`
  // moves to the earliest.
  std::vector<Side> trace_stores(const Side& call, bool is_raw_pointer, WatchedBytes& target) {
    std::vector<Side> stores;
    for (WatchedBytes next = target; stores.size() < kMostCopies;) {
      const Side& later = stores.empty() ? call : stores.back();
      const Frame* owner = owner_of(later.backtrace, next.address);
      const bool is_own_stack = owner != nullptr && !is_of_runtime(*owner, later.backtrace);
      // The C library has formatted them itself.
      if (!stores.empty() && owner != nullptr && !is_own_stack) break;
      std::optional<Store> store =
          watch({next, false, stores.empty() ? WatchedBytes{} : until_, last_entry_});
      if (!store || !has_own_frame(store->side.backtrace)) break;
      // What an earlier function has left on the stack is the fault of the one that has it now.
      const Frame* owner_then = owner_of(store->side.backtrace, next.address);
      if (is_own_stack &&
          (owner_then == nullptr || later.symbols->function_at(owner_then->address).start !=
                                        later.symbols->function_at(owner->address).start)) {
        owner_of_stale_bytes_ = party_of(later, *owner);
        break;
      }
      // A pointer goes through many variables. The one that the program has put among its data
      // counts.
      const bool is_copy =
          store->source != 0 && (!is_raw_pointer || first_own(store->side.backtrace) != 0);
      stores.push_back(std::move(store->side));
      last_entry_ = store->entry;
      target.address = std::exchange(next.address, store->source);
      if (!is_copy) break;
    }
    return stores;
  }

  void blame_producer(Side& call) {
    const protocol::Divergence& divergence = suspect_.finding.divergence;
    const bool is_leak = suspect_.analysis.hint.name == kAddressLeak;
    const std::optional<Leak> leak = is_leak ? find_leak(suspect_.finding) : std::nullopt;
    const bool is_fill = !is_leak && !suspect_.analysis.hint.name.empty();
    const bool is_raw_pointer = leak && !leak->is_text;
    // Their neighbours may have been stored by others, so one byte stands for them.
    WatchedBytes target = differing_bytes(divergence, {first_stretch(divergence).start, 1});
    // A buffer has the fill from the start, so that cannot tell when something is copied to it.
    if (!is_fill) until_ = leak ? differing_bytes(divergence, leak->stretch) : target;
    std::vector<Side> stores = trace_stores(call, is_raw_pointer, target);
    if (suspect_.bug == Bug::kPadding && !ends_as_padding(divergence, target.address))
      suspect_.bug = Bug::kUninitialised;
    if (owner_of_stale_bytes_ || stores.empty()) {
      blame(owner_of_stale_bytes_ ? owner_of_stale_bytes_ : producer_in(call));
    } else if (is_fill || is_raw_pointer) {
      blame_maker_and_user(stores.back(), stores.size() > 1 ? stores[stores.size() - 2] : call,
                           stores.size() > 1 || is_called_directly(call));
    } else {
      blame(producer_in(stores.back()));
    }
    for (const Side& store : std::views::reverse(stores))
      origin_.steps.push_back(
          {origin_.steps.empty() ? first_action(is_fill) : "copied", store.backtrace});
  }

  // Otherwise the C library is flushing its buffer, which any later call may make it do.
  static bool is_called_directly(const Side& call) {
    const Backtrace& frames = call.backtrace;
    const std::size_t own = first_own(frames);
    return own < frames.size() &&
           (own == 0 || frames[own - 1].stack_pointer == frames.front().stack_pointer);
  }

  // Such bytes were never meant as output, so the bug may as well be in the code that has read
  // them.
  void blame_maker_and_user(Side& making, Side& use, bool has_user) {
    const std::optional<Party> maker = producer_in(making);
    const std::optional<Party> user = has_user ? producer_in(use) : std::nullopt;
    if (suspect_.bug == Bug::kUseAfterFree && maker && !is_on_stack(use, *maker)) blame(user);
    blame(maker);
    blame(user);
  }

  const char* first_action(bool is_fill) const {
    if (!is_fill) return "stored";
    return suspect_.bug == Bug::kUseAfterFree ? "freed" : "allocated";
  }

  Suspect& suspect_;
  const Watcher& watch_;
  unsigned variant_;
  // These say which of several stores is wanted. See protocol::Watchpoint.
  WatchedBytes until_{};
  std::uint32_t last_entry_ = 0;
  std::optional<Party> owner_of_stale_bytes_;
  std::vector<std::string> keys_;
  Origin origin_;
};

}  // namespace

Origin find_origin(Suspect& suspect, const Watcher& watch) { return Search(suspect, watch).run(); }

}  // namespace mvx::triage
