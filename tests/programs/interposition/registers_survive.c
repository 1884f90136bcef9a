// An intercepted instruction changes no more than it does natively: the red zone, the flags and the
// general, vector and x87 registers survive, also when a handler runs on the way back.
#include <cpuid.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "tests/programs/interposition/machine_state.h"
#include "tests/programs/support/signals.h"

enum { kRax, kRbx, kRcx, kRdx, kRsi, kRdi, kR11 = 10, kRegisterCount = 15 };

// The carry, parity, adjust, zero, sign, direction and overflow flags.
enum { kUserFlags = 0xcd5 };

struct XsaveArea {
  uint16_t x87_control;
  uint16_t x87_status;
  uint16_t x87_tags;
  uint8_t last_x87_instruction[18];
  uint32_t mxcsr;
  uint32_t mxcsr_mask;
  uint8_t x87_and_xmm[384];
  uint8_t reserved[96];
  uint64_t components;
  uint8_t rest_of_header[56];
  uint8_t wide_vectors[2560];
};

struct State {
  uint64_t registers[16];
  uint64_t flags;
  uint8_t red_zone[128];
  _Alignas(64) struct XsaveArea vectors;
};

_Static_assert(offsetof(struct State, registers) == STATE_REGISTERS, "");
_Static_assert(offsetof(struct State, flags) == STATE_FLAGS, "");
_Static_assert(offsetof(struct State, red_zone) == STATE_RED_ZONE, "");
_Static_assert(offsetof(struct State, vectors) == STATE_VECTORS, "");

struct State before, after, callers;

void ProbeNop(void);
void ProbeCall(void);
void ProbeSignallingCall(void);
void ProbeRdtsc(void);
void ProbeRdtscp(void);
void ProbeCpuid(void);

static volatile sig_atomic_t handled;

HANDLER(SpoilVectors) {
  __asm__ volatile("fninit; pxor %%xmm0, %%xmm0; pxor %%xmm15, %%xmm15" ::: "xmm0", "xmm15");
  ++handled;
}

static void Fill(void* memory, size_t size) {
  for (size_t i = 0; i < size; ++i) ((uint8_t*)memory)[i] = i % 251 + 1;
}

static void PrepareState(uint32_t components) {
  uint32_t enabled = 0;
  __asm__("xgetbv" : "=a"(enabled) : "c"(0) : "rdx");
  Fill(before.registers, sizeof before.registers);
  Fill(before.red_zone, sizeof before.red_zone);
  Fill(before.vectors.x87_and_xmm, sizeof before.vectors.x87_and_xmm);
  Fill(before.vectors.wide_vectors, sizeof before.vectors.wide_vectors);
  before.vectors.components = enabled & components;
  before.vectors.x87_tags = 0xff;
  // Both round toward zero, which is not the default.
  before.vectors.x87_control = 0x0f7f;
  before.vectors.mxcsr = 0x7f80;
}

// What XSAVE gives for undisturbed registers. It is not `before`, which fills unused bytes too.
static struct XsaveArea undisturbed;

static void CheckVectors(const struct XsaveArea* seen) {
  CHECK(seen->x87_control == undisturbed.x87_control);
  CHECK(seen->x87_status == undisturbed.x87_status);
  CHECK(seen->x87_tags == undisturbed.x87_tags);
  CHECK(seen->mxcsr == undisturbed.mxcsr);
  CHECK(memcmp(seen->x87_and_xmm, undisturbed.x87_and_xmm, sizeof seen->x87_and_xmm) == 0);
  CHECK(memcmp(seen->wide_vectors, undisturbed.wide_vectors, sizeof seen->wide_vectors) == 0);
}

static void Probe(const char* name, void (*probe)(void), unsigned outputs) {
  for (int round = 0; round < 2 * kRounds; ++round) {
    before.flags = round % 2 == 0 ? kUserFlags : 0;
    memset(&after, 0, sizeof after);
    probe();
    for (int i = 0; i < kRegisterCount; ++i) {
      CHECK((outputs & (1U << i)) != 0 || after.registers[i] == before.registers[i]);
    }
    CHECK((after.flags & kUserFlags) == before.flags);
    CHECK(memcmp(after.red_zone, before.red_zone, sizeof after.red_zone) == 0);
    CheckVectors(&after.vectors);
  }
  Say("registers survive %s", name);
}

// The other components are in their initial state, and have to stay in it.
static void ProbeAll(uint32_t components) {
  handled = 0;
  PrepareState(components);
  memset(&after, 0, sizeof after);
  ProbeNop();
  undisturbed = after.vectors;

  const unsigned call_outputs = 1 << kRax | 1 << kRcx | 1 << kR11;
  before.registers[kRax] = SYS_getppid;
  Probe("a call", ProbeCall, call_outputs);

  Handle(SIGUSR1, SpoilVectors, 0);
  before.registers[kRax] = SYS_kill;
  before.registers[kRdi] = getpid();
  before.registers[kRsi] = SIGUSR1;
  Probe("a call and a handler", ProbeSignallingCall, call_outputs);
  CHECK(handled == 2 * kRounds);

  Probe("rdtsc", ProbeRdtsc, 1 << kRax | 1 << kRdx);
  Probe("rdtscp", ProbeRdtscp, 1 << kRax | 1 << kRcx | 1 << kRdx);
  before.registers[kRax] = 0;
  Probe("cpuid", ProbeCpuid, 1 << kRax | 1 << kRbx | 1 << kRcx | 1 << kRdx);
}

int main(void) {
  enum { kSse = 2, kMasks = 0x20, kHighZmm = 0x80 };
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __cpuid(1, eax, ebx, ecx, edx);
  if ((ecx & bit_OSXSAVE) == 0) Skip("the processor has no XSAVE");
  ProbeAll(VECTOR_COMPONENTS);
  ProbeAll(kSse);
  ProbeAll(kSse | kMasks | kHighZmm);
  return 0;
}
