#include "variants/failover/timers.h"

#include <sys/time.h>

#include <algorithm>
#include <array>

#include "variants/engine/exchange.h"
#include "variants/state/virtual_pids.h"

namespace variants {
namespace {

struct Setting {
  Nanoseconds interval = 0;
  Nanoseconds left = 0;  // 0 if it is not running.
  Nanoseconds as_of = 0;
};

struct Timer {
  bool exists = false;
  int id = 0;
  int real = 0;
  clockid_t clock = 0;
  sigevent event{};
  Setting setting;
};

constinit std::array<Setting, 3> interval_timers{};
constinit std::array<Timer, 256> timers{};
constinit bool has_lost_count = false;

[[gnu::noinline]] Timer* find_timer(int id) {
  auto* found = std::ranges::find_if(
      timers, [id](const Timer& timer) { return timer.exists && timer.id == id; });
  return found != timers.end() ? found : nullptr;
}

// An itimerval is an itimerspec in other units.
[[gnu::noinline]] Setting share_setting(Call& call, long getter, int timer, Nanoseconds unit) {
  Setting setting;
  if (call.leads()) {
    // In this order, the timer never expires before it is expected to.
    const Nanoseconds as_of = ringbuf::monotonic_now();
    itimerspec now{};
    sys(getter, timer, &now);
    setting = {now.it_interval.tv_sec * kSecond + now.it_interval.tv_nsec * unit,
               now.it_value.tv_sec * kSecond + now.it_value.tv_nsec * unit, as_of};
  }
  share(call, setting);
  return setting;
}

// What the old leader had when it gave up, less the time since. CPU time starts anew.
itimerspec remainder_of(Setting setting, bool counts_real_time, Nanoseconds unit) {
  Nanoseconds left = setting.left;
  if (left != 0 && counts_real_time) {
    const Nanoseconds overdue = the_variant.run().handover.committed_at - (setting.as_of + left);
    if (overdue > 0 && setting.interval == 0) return {};
    if (overdue > 0) left += (overdue / setting.interval + 1) * setting.interval;
    left = std::max(setting.as_of + left - ringbuf::monotonic_now(), kMicrosecond);
  }
  return {{setting.interval / kSecond, setting.interval % kSecond / unit},
          {left / kSecond, left % kSecond / unit}};
}

// The clock of a process or thread that is named by its id becomes that of this process.
bool counts_cpu(const Timer& timer) {
  return timer.clock < 0 || timer.clock == CLOCK_PROCESS_CPUTIME_ID ||
         timer.clock == CLOCK_THREAD_CPUTIME_ID;
}

bool fires_once(const Timer& timer) {
  return timer.exists && !counts_cpu(timer) && timer.setting.left != 0 &&
         timer.setting.interval == 0;
}

bool is_left_to_successor(const Timer& timer) {
  return timer.setting.as_of + timer.setting.left >= the_variant.run().handover.committed_at;
}

[[gnu::noinline]] void note_new_timer(Call& call) {
  const int real = load<int>(call.arguments[2]).value_or(0);
  // After a promotion the kernel's id may be one that the program already uses.
  int id = real;
  while (call.leads() && find_timer(id) != nullptr) ++id;
  share(call, id);
  store(call.arguments[2], id);
  auto* place = std::ranges::find(timers, false, &Timer::exists);
  has_lost_count |= place == timers.end();
  if (place == timers.end()) return;
  sigevent by_default{};
  by_default.sigev_signo = SIGALRM;
  by_default.sigev_value.sival_int = id;
  *place = {true, id, real, call.integer(0), load<sigevent>(call.arguments[1]).value_or(by_default),
            {}};
}

}  // namespace

void note_timers(Call& call) {
  if (call.thread().process->borrows_memory) return;
  if (call.description.does(Action::kSetIntervalTimer)) return note_interval_timers(call);
  if (call.description.does(Action::kCreateTimer)) return note_new_timer(call);

  const Setting setting = share_setting(call, SYS_timer_gettime, static_cast<int>(call.real[0]), 1);
  if (Timer* timer = find_timer(call.integer(0))) {
    timer->setting = setting;
    timer->exists = !call.description.does(Action::kDeleteTimer);
  }
}

[[gnu::noinline]] void note_interval_timers(Call& call) {
  for (int which = 0; Setting & setting : interval_timers)
    setting = share_setting(call, SYS_getitimer, which++, kMicrosecond);
}

void forget_timers() {
  if (!settings().failover) return;
  interval_timers = {};
  for (Timer& timer : timers) timer.exists = false;
  has_lost_count = false;
}

int real_timer(int id) {
  const Timer* timer = find_timer(id);
  return timer != nullptr ? timer->real : id;
}

bool are_all_timers_known() { return !has_lost_count; }

void await_due_timers() {
  for (const Timer& timer : timers) {
    itimerspec now{};
    while (fires_once(timer) && !is_left_to_successor(timer) &&
           sys(SYS_timer_gettime, timer.real, &now) == 0 && now.it_value.tv_sec == 0 &&
           now.it_value.tv_nsec != 0) {
      sys(SYS_sched_yield);
    }
  }
}

bool comes_again_in_successor(const siginfo_t& info) {
  return info.si_code == SI_TIMER && std::ranges::any_of(timers, [&](const Timer& timer) {
           return fires_once(timer) && timer.real == info.si_timerid && is_left_to_successor(timer);
         });
}

void cancel_interval_timers() {
  const itimerval never{};
  for (std::size_t which = 0; which < interval_timers.size(); ++which)
    sys(SYS_setitimer, which, &never, nullptr);
}

void delete_timers() {
  for (const Timer& timer : timers) {
    if (timer.exists) sys(SYS_timer_delete, timer.real);
  }
}

void restore_timers() {
  for (int which = 0; const Setting setting : interval_timers) {
    const itimerspec rest = remainder_of(setting, which == ITIMER_REAL, kMicrosecond);
    sys(SYS_setitimer, which++, &rest, nullptr);
  }
  for (Timer& timer : timers) {
    if (!timer.exists) continue;
    sigevent event = timer.event;
    if (event.sigev_notify == SIGEV_THREAD_ID)
      event._sigev_un._tid = translate_pid(event._sigev_un._tid);
    sys(SYS_timer_create, counts_cpu(timer) ? CLOCK_PROCESS_CPUTIME_ID : timer.clock, &event,
        &timer.real);
    const itimerspec rest = remainder_of(timer.setting, !counts_cpu(timer), 1);
    sys(SYS_timer_settime, timer.real, 0, &rest, nullptr);
  }
}

void carry_timers(Carrier& carrier) { carrier.carry(interval_timers, timers, has_lost_count); }

}  // namespace variants
