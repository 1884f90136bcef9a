#include "variants/failover/notifications.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string_view>
#include <utility>

#include "variants/descriptors/table.h"
#include "variants/failover/tracked_state.h"

namespace variants {
namespace {

using Kind = Notification::Kind;

constinit bool has_any = false;

// Calls `visit(descriptor, notification)` for each that this process has asked for.
template <typename Visit>
void for_each_notification(const Replica& replica, Visit visit) {
  for (int number = 0; has_any && number < descriptor_table_end(); ++number) {
    Notification& notification = descriptor_at(replica, number).notification;
    if (notification.kind != Kind::kNone && notification.owner == replica.process->pid)
      visit(number, notification);
  }
}

bool is_for_one_event(const Notification& notification) {
  return notification.kind == Kind::kFolder && (notification.events & DN_MULTISHOT) == 0;
}

bool is_spent(int folder, const Notification& notification, interpose::SignalSet pending) {
  const long chosen = sys(SYS_fcntl, folder, F_GETSIG);
  const interpose::SignalSet signal =
      interpose::set_of(chosen > 0 ? static_cast<int>(chosen) : SIGIO);
  return is_for_one_event(notification) && ((notification.signals_since | pending) & signal) != 0;
}

bool has_messages(int queue) {
  std::array<long, 8> attributes{};  // struct mq_attr, whose fourth field is the count.
  sys(SYS_mq_getsetattr, queue, nullptr, attributes.data());
  return attributes[3] != 0;
}

// Reading a queue gives "QSIZE:0 NOTIFY:0 SIGNO:10 NOTIFY_PID:1234", with pid 0 if nobody waits.
bool is_still_awaited(int queue) {
  std::array<char, 128> text;
  const long size = std::max(sys(SYS_pread64, queue, text.data(), text.size(), 0), 0L);
  return std::string_view(text.data(), size).find("NOTIFY_PID:0 ") == std::string_view::npos;
}

void restore_queue(const Replica& replica, int queue, const Notification& notification) {
  if (notification.was_empty && has_messages(queue)) {
    // The message has come while neither leader was waiting for it.
    siginfo_t info{};
    info.si_signo = notification.signal;
    info.si_code = SI_MESGQ;
    info.si_value = notification.value;
    sys(SYS_rt_sigqueueinfo, replica.thread.real_tid, notification.signal, &info);
    return;
  }
  sigevent event{};
  event.sigev_notify = notification.signal != 0 ? SIGEV_SIGNAL : SIGEV_NONE;
  event.sigev_signo = notification.signal;
  event.sigev_value = notification.value;
  sys(SYS_mq_notify, queue, &event);
}

}  // namespace

void note_notification(const Call& call) {
  has_any = true;
  Notification& notification = descriptor_at(call.replica, call.integer(0)).notification;
  const Notification before = std::exchange(notification, {.owner = call.replica.process->pid});
  if (call.description.does(Action::kControl)) {
    if ((call.amount(2) & ~DN_MULTISHOT) == 0) return;
    // Requests add up.
    const bool adds =
        before.kind == Kind::kFolder && (!is_for_one_event(before) || before.signals_since == 0);
    notification.kind = Kind::kFolder;
    notification.events = call.amount(2) | (adds ? before.events : 0);
  } else if (const auto event = load<sigevent>(call.arguments[1])) {
    if (event->sigev_notify == SIGEV_THREAD)
      tracked_state(call.replica).blocker = {protocol::RefusalReason::kNotRepeated,
                                             static_cast<std::uint32_t>(call.number)};
    notification.kind = Kind::kQueue;
    notification.signal = event->sigev_notify == SIGEV_SIGNAL ? event->sigev_signo : 0;
    notification.value = event->sigev_value;
  }
}

void note_signal_taken(const Replica& replica, int signal) {
  for_each_notification(replica, [&](int /*descriptor*/, Notification& notification) {
    notification.signals_since |= interpose::set_of(signal);
  });
}

bool are_notifications_known(const Replica& replica) {
  int count = 0;
  bool may_be_spent = false;
  for_each_notification(replica, [&](int /*descriptor*/, const Notification& notification) {
    count += notification.kind == Kind::kFolder ? 1 : 0;
    may_be_spent |= is_for_one_event(notification) && notification.signals_since != 0;
  });
  return count <= 1 || !may_be_spent;
}

void inherit_notifications(const Replica& replica) {
  for_each_notification(replica, [](int descriptor, Notification& notification) {
    // It asks while the old leader still does, so that no event is missed.
    if (notification.kind == Kind::kFolder) {
      if (!is_spent(descriptor, notification, 0))
        sys(SYS_fcntl, descriptor, F_NOTIFY, notification.events);
      return;
    }
    notification.was_empty = !has_messages(descriptor);
    if (!is_still_awaited(descriptor)) notification = {};
  });
}

void restore_notifications(const Replica& replica) {
  interpose::SignalSet pending = 0;
  if (has_any) sys(SYS_rt_sigpending, &pending, sizeof pending);
  for_each_notification(replica, [&](int descriptor, const Notification& notification) {
    if (notification.kind == Kind::kQueue) return restore_queue(replica, descriptor, notification);
    if (is_spent(descriptor, notification, pending)) sys(SYS_fcntl, descriptor, F_NOTIFY, 0);
  });
}

void carry_notifications(Carrier& carrier) { carrier.carry(has_any); }

}  // namespace variants
