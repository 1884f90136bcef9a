#include "variants/quirks/layout.h"

#include <optional>
#include <utility>

#include "variants/memory/backing.h"
#include "variants/protocol/diversity.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

constinit bool is_code_layout = false;
constinit bool is_announced = false;
// The executable, until the loader has made room for it, if that is to be common.
constinit std::optional<int> common_executable;

bool is_common(std::uint32_t known_file) {
  return known_file != Backing::kUnknownFile &&
         the_variant.run().known_files[known_file].needs_common_image;
}

void switch_to_code_layout() {
  is_code_layout = true;
  interpose::place_data_in(settings().common_window);
}

}  // namespace

interpose::Shifts own_shifts() {
  if (!settings().scatters || !the_variant.is_perturbed()) return {};
  const auto [code, heap, data, stack] = protocol::Displacement::of_variant(the_variant.id());
  return {code, heap, data, stack};
}

void start_layout() {
  if (settings().has_code_layout) switch_to_code_layout();
}

void announce_layout(const Replica& replica) {
  is_announced = true;
  if (replica.records())
    send(replica, make_message(replica, Topic::kLayout, is_code_layout ? 1 : 0),
         replica.hidden()[Hidden::kExecutable]);
}

void note_runtime(const Replica& replica, const protocol::KnownFile& file) {
  if (!file.needs_code_layout || is_code_layout) return;
  switch_to_code_layout();
  if (is_announced) announce_layout(replica);
}

void note_executable(Replica& replica, int file) {
  if (is_common(look_up_file(replica, file))) common_executable = file;
}

bool needs_common_image(const Call& call, std::uint32_t known_file) {
  // The loader makes no room for an executable with fixed addresses, but then maps its interpreter.
  const std::optional<int> executable = std::exchange(common_executable, std::nullopt);
  const bool is_executable =
      executable && call.for_loader && interpose::address_map().all().empty();
  if (!is_executable && !is_common(known_file)) return false;
  Message message = make_message(call.replica, Topic::kNotice);
  message.notice = protocol::Notice::kFixedAddress;
  send(call.replica, message, is_executable ? *executable : static_cast<int>(call.real[4]));
  return true;
}

void carry_layout(Carrier& carrier) { carrier.carry(is_code_layout, is_announced); }

}  // namespace variants
