// SIOCETHTOOL, whose argument points to one of many structures. Each starts with its command.
#include <linux/ethtool.h>
#include <net/if.h>

#include <algorithm>

#include "variants/calls/nested_arguments.h"

namespace variants {
namespace {

struct Command {
  std::uint8_t number;
  std::uint16_t input_size;
  std::uint16_t size;
  // If items follow: their size, and where in the structure the kernel says how many there are.
  std::uint8_t item_size = 0;
  std::uint8_t count_at = 0;
};

template <typename Structure>
constexpr Command get(std::uint8_t number) {
  return {number, sizeof(std::uint32_t), sizeof(Structure)};
}
template <typename Structure>
constexpr Command set(std::uint8_t number) {
  return {number, sizeof(Structure), sizeof(Structure)};
}

constexpr Command kCommands[] = {
    get<ethtool_cmd>(ETHTOOL_GSET),
    set<ethtool_cmd>(ETHTOOL_SSET),
    get<ethtool_drvinfo>(ETHTOOL_GDRVINFO),
    get<ethtool_wolinfo>(ETHTOOL_GWOL),
    get<ethtool_ts_info>(ETHTOOL_GET_TS_INFO),
    get<ethtool_modinfo>(ETHTOOL_GMODULEINFO),
    get<ethtool_eee>(ETHTOOL_GEEE),
    get<ethtool_coalesce>(ETHTOOL_GCOALESCE),
    set<ethtool_coalesce>(ETHTOOL_SCOALESCE),
    get<ethtool_ringparam>(ETHTOOL_GRINGPARAM),
    set<ethtool_ringparam>(ETHTOOL_SRINGPARAM),
    get<ethtool_pauseparam>(ETHTOOL_GPAUSEPARAM),
    set<ethtool_pauseparam>(ETHTOOL_SPAUSEPARAM),
    get<ethtool_channels>(ETHTOOL_GCHANNELS),
    set<ethtool_channels>(ETHTOOL_SCHANNELS),
    get<ethtool_value>(ETHTOOL_GLINK),
    get<ethtool_value>(ETHTOOL_GMSGLVL),
    set<ethtool_value>(ETHTOOL_SMSGLVL),
    get<ethtool_value>(ETHTOOL_GRXCSUM),
    set<ethtool_value>(ETHTOOL_SRXCSUM),
    get<ethtool_value>(ETHTOOL_GTXCSUM),
    set<ethtool_value>(ETHTOOL_STXCSUM),
    get<ethtool_value>(ETHTOOL_GSG),
    set<ethtool_value>(ETHTOOL_SSG),
    get<ethtool_value>(ETHTOOL_GTSO),
    set<ethtool_value>(ETHTOOL_STSO),
    get<ethtool_value>(ETHTOOL_GUFO),
    get<ethtool_value>(ETHTOOL_GGSO),
    set<ethtool_value>(ETHTOOL_SGSO),
    get<ethtool_value>(ETHTOOL_GGRO),
    set<ethtool_value>(ETHTOOL_SGRO),
    get<ethtool_value>(ETHTOOL_GFLAGS),
    set<ethtool_value>(ETHTOOL_SFLAGS),
    get<ethtool_value>(ETHTOOL_GPFLAGS),
    set<ethtool_value>(ETHTOOL_SPFLAGS),
    {ETHTOOL_GPERMADDR, 8, 8, 1, offsetof(ethtool_perm_addr, size)},
    {ETHTOOL_GSTRINGS, 8, 12, ETH_GSTRING_LEN, offsetof(ethtool_gstrings, len)},
    {ETHTOOL_GSTATS, 4, 8, 8, offsetof(ethtool_stats, n_stats)},
    {ETHTOOL_GPHYSTATS, 4, 8, 8, offsetof(ethtool_stats, n_stats)},
    {ETHTOOL_GFEATURES, 8, 8, 16, offsetof(ethtool_gfeatures, size)},
    {ETHTOOL_SFEATURES, 8, 8, 8, offsetof(ethtool_sfeatures, size)},
    {ETHTOOL_GSSET_INFO, 4, 16, 4, offsetof(ethtool_sset_info, sset_mask)},
    {ETHTOOL_GLINKSETTINGS, 4, 48, 12, offsetof(ethtool_link_settings, link_mode_masks_nwords)},
    {ETHTOOL_SLINKSETTINGS, 48, 48, 12, offsetof(ethtool_link_settings, link_mode_masks_nwords)},
};

// std::popcount would need libgcc.
std::size_t count_bits(std::uint64_t bits) {
  std::size_t count = 0;
  for (; bits != 0; bits >>= 1) count += bits & 1;
  return count;
}

std::size_t size_of_items(const Command& command, Address data) {
  if (command.item_size == 0) return 0;
  const Address at = data + command.count_at;
  // A negative count of words only tells the program what to ask for.
  const std::size_t count = command.number == ETHTOOL_GSSET_INFO
                                ? count_bits(load<std::uint64_t>(at).value_or(0))
                            : command.size == sizeof(ethtool_link_settings)
                                ? std::max<int>(load<std::int8_t>(at).value_or(0), 0)
                                : load<std::uint32_t>(at).value_or(0);
  return count * command.item_size;
}

}  // namespace

template <>
long handle<"ethtool">(Call& call) {
  const Address data = load<Address>(call.arguments[2] + offsetof(ifreq, ifr_data)).value_or(0);
  const std::uint32_t number = load<std::uint32_t>(data).value_or(ETHTOOL_GSET);
  check_string(call, 2, call.arguments[2], IFNAMSIZ);
  check_value(call, 2, number);
  const Command* command = std::ranges::find(kCommands, number, &Command::number);
  if (command == std::end(kCommands)) return refuse(call, EOPNOTSUPP);

  const Address items = data + command->size;
  const std::size_t room = size_of_items(*command, data);
  const bool sets_items = number == ETHTOOL_SFEATURES || number == ETHTOOL_SLINKSETTINGS;
  check_memory(call, {2}, data, command->input_size + (sets_items ? room : 0));
  // For the others, the kernel takes it that there is room.
  const bool keeps_to_room = number == ETHTOOL_GFEATURES;
  expose_to_kernel(call.replica, items, room);
  const long result = run_with_output(call, data, command->size);
  if (failed(result) || sets_items) return result;
  const std::size_t size = size_of_items(*command, data);
  copy_memory(call, items, keeps_to_room ? std::min(size, room) : size);
  return result;
}

}  // namespace variants
