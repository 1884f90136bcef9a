// The requests of ioctl with which tools manage file systems and devices. The common ones are in
// operation_rows.h.
#pragma once

#include <linux/blkpg.h>
#include <linux/blkzoned.h>
#include <linux/cdrom.h>
#include <linux/fiemap.h>
#include <linux/hdreg.h>
#include <linux/if_tun.h>
#include <linux/kd.h>
#include <linux/loop.h>
#include <linux/nsfs.h>
#include <linux/rtc.h>
#include <linux/serial.h>
#include <linux/vm_sockets.h>
#include <linux/vt.h>

#include "interpose/syscalls/operation_rows.h"

namespace interpose::syscalls::notation {

constexpr Description by_handler(Handler handler, Traits traits = 0) {
  return special(handler, {kFd, kSelector, kAddress}, traits);
}
// These may wait for a device, so they are not quick.
constexpr Description query(Argument argument = kUnused) { return request(argument, 0); }

#define OP(name, leaves, ...) \
  {SYS_ioctl, static_cast<std::uint32_t>(name), #name, row(leaves, __VA_ARGS__, kLater)}

// clang-format off
inline constexpr Operation kDeviceRequests[] = {
  // File systems.
  OP(FS_IOC_FIEMAP,         kNothing,     by_handler("map_extents")),
  OP(FIBMAP,                kNothing,     query(in_out(4))),
  OP(FICLONERANGE,          kNothing,     leader({kTargetFd, kSelector, in(sizeof(file_clone_range))}, kSensitive), FallbackError{EOPNOTSUPP}),
  OP(FITRIM,                kNothing,     change(in_out(sizeof(fstrim_range)))),
  OP(FIFREEZE,              kNothing,     change()),
  OP(FITHAW,                kNothing,     change()),
  OP(FS_IOC_SETVERSION,     kNothing,     change(in(4))),
  OP(FS_IOC_FSSETXATTR,     kNothing,     change(in(offsetof(fsxattr, fsx_pad)))),
  OP(FS_IOC_GETFSLABEL,     kNothing,     by_handler("get_label")),
  OP(FS_IOC_SETFSLABEL,     kNothing,     change(kString)),
  // Block devices.
  OP(BLKBSZGET,             kNothing,     query(out(4))),
  OP(BLKBSZSET,             kNothing,     change(in(4))),
  OP(BLKIOMIN,              kNothing,     query(out(4))),
  OP(BLKIOOPT,              kNothing,     query(out(4))),
  OP(BLKALIGNOFF,           kNothing,     query(out(4))),
  OP(BLKDISCARDZEROES,      kNothing,     query(out(4))),
  OP(BLKSECTGET,            kNothing,     query(out(2))),
  OP(BLKROTATIONAL,         kNothing,     query(out(2))),
  OP(BLKRAGET,              kNothing,     query(out(8))),
  OP(BLKRASET,              kNothing,     change(kLong)),
  OP(BLKFRAGET,             kNothing,     query(out(8))),
  OP(BLKFRASET,             kNothing,     change(kLong)),
  OP(BLKROSET,              kNothing,     change(in(4))),
  OP(BLKGETDISKSEQ,         kNothing,     query(out(8))),
  OP(BLKGETZONESZ,          kNothing,     query(out(4))),
  OP(BLKGETNRZONES,         kNothing,     query(out(4))),
  OP(BLKRRPART,             kNothing,     change()),
  OP(BLKFLSBUF,             kNothing,     change()),
  OP(BLKDISCARD,            kNothing,     change(in(16))),
  OP(BLKSECDISCARD,         kNothing,     change(in(16))),
  OP(BLKZEROOUT,            kNothing,     change(in(16))),
  OP(BLKPG,                 kNothing,     by_handler("change_partition", kSensitive)),
  OP(HDIO_GETGEO,           kNothing,     query(out(sizeof(hd_geometry)))),
  OP(CDROM_GET_CAPABILITY,  kNothing,     query()),
  OP(CDROM_DRIVE_STATUS,    kNothing,     query(kInt)),
  OP(LOOP_CTL_GET_FREE,     kNothing,     change()),
  OP(LOOP_CTL_ADD,          kNothing,     change(kInt)),
  OP(LOOP_CTL_REMOVE,       kNothing,     change(kInt)),
  OP(LOOP_CONFIGURE,        kNothing,     change(in(sizeof(loop_config)))),
  OP(LOOP_SET_FD,           kNothing,     change(kFd)),
  OP(LOOP_CHANGE_FD,        kNothing,     change(kFd)),
  OP(LOOP_CLR_FD,           kNothing,     change()),
  OP(LOOP_GET_STATUS64,     kNothing,     query(out(sizeof(loop_info64)))),
  OP(LOOP_SET_STATUS64,     kNothing,     change(in(sizeof(loop_info64)))),
  OP(LOOP_SET_CAPACITY,     kNothing,     change()),
  OP(LOOP_SET_DIRECT_IO,    kNothing,     change(kLong)),
  OP(LOOP_SET_BLOCK_SIZE,   kNothing,     change(kLong)),
  // Network devices.
  OP(SIOCSIFFLAGS,          kNothing,     change(in(kInterfaceFlags))),
  OP(SIOCSIFMTU,            kNothing,     change(in(kInterfaceNumber))),
  OP(SIOCSIFMETRIC,         kNothing,     change(in(kInterfaceNumber))),
  OP(SIOCSIFTXQLEN,         kNothing,     change(in(kInterfaceNumber))),
  OP(SIOCSIFADDR,           kNothing,     change(in(kInterfaceAddress))),
  OP(SIOCDIFADDR,           kNothing,     change(in(kInterfaceAddress))),
  OP(SIOCSIFDSTADDR,        kNothing,     change(in(kInterfaceAddress))),
  OP(SIOCSIFBRDADDR,        kNothing,     change(in(kInterfaceAddress))),
  OP(SIOCSIFNETMASK,        kNothing,     change(in(kInterfaceAddress))),
  OP(SIOCSIFHWADDR,         kNothing,     change(in(kInterfaceAddress))),
  OP(SIOCSIFNAME,           kNothing,     change(in(kInterfaceNames))),
  OP(SIOCBRADDBR,           kNothing,     change(kString)),
  OP(SIOCBRDELBR,           kNothing,     change(kString)),
  OP(SIOCBRADDIF,           kNothing,     change(in(kInterfaceNumber))),
  OP(SIOCBRDELIF,           kNothing,     change(in(kInterfaceNumber))),
  OP(SIOCETHTOOL,           kNothing,     by_handler("ethtool", kSensitive)),
  OP(IOCTL_VM_SOCKETS_GET_LOCAL_CID, kNothing, request(out(4))),
  OP(TUNSETIFF,             kNothing,     change(in_out(kInterfaceFlags))),
  OP(TUNGETIFF,             kNothing,     request(out(40))),
  OP(TUNGETFEATURES,        kNothing,     request(out(4))),
  OP(TUNSETPERSIST,         kNothing,     change(kInt)),
  OP(TUNSETOWNER,           kNothing,     change(kInt)),
  OP(TUNSETGROUP,           kNothing,     change(kInt)),
  OP(TUNSETLINK,            kNothing,     change(kInt)),
  OP(TUNSETOFFLOAD,         kNothing,     change(kInt)),
  OP(TUNSETNOCSUM,          kNothing,     change()),
  OP(TUNSETQUEUE,           kNothing,     change(in(kInterfaceFlags))),
  OP(TUNSETCARRIER,         kNothing,     change(in(4))),
  OP(TUNSETIFINDEX,         kNothing,     change(in(4))),
  OP(TUNGETSNDBUF,          kNothing,     request(out(4))),
  OP(TUNSETSNDBUF,          kNothing,     change(in(4))),
  OP(TUNGETVNETHDRSZ,       kNothing,     request(out(4))),
  OP(TUNSETVNETHDRSZ,       kNothing,     change(in(4))),
  // Consoles and serial lines.
  OP(KDGKBTYPE,             kNothing,     request(out(1))),
  OP(KDGKBMODE,             kNothing,     request(out(4))),
  OP(KDGETMODE,             kNothing,     request(out(4))),
  OP(VT_GETSTATE,           kNothing,     by_handler("get_console_state", kQuick)),
  OP(TIOCGSERIAL,           kNothing,     request(out(sizeof(serial_struct)))),
  OP(TIOCGICOUNT,           kNothing,     request(out(sizeof(serial_icounter_struct)))),
  OP(TIOCSERGETLSR,         kNothing,     request(out(4))),
  OP(TIOCCONS,              kNothing,     change()),
  OP(TIOCVHANGUP,           kNothing,     change()),
  // Namespaces, clocks and randomness.
  OP(NS_GET_NSTYPE,         kNothing,     request()),
  OP(NS_GET_OWNER_UID,      kNothing,     request(out(4))),
  OP(NS_GET_USERNS,         kDescriptors, request(kUnused, kQuick | kReturnsDescriptor)),
  OP(NS_GET_PARENT,         kDescriptors, request(kUnused, kQuick | kReturnsDescriptor)),
  OP(SIOCGSKNS,             kDescriptors, request(kUnused, kQuick | kReturnsDescriptor)),
  OP(RTC_RD_TIME,           kNothing,     query(out(sizeof(rtc_time)))),
  OP(RNDADDTOENTCNT,        kNothing,     change(in(4))),
  OP(RNDRESEEDCRNG,         kNothing,     change()),
};
// clang-format on

#undef OP

}  // namespace interpose::syscalls::notation
