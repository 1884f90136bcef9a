/* The interface between mvx and a plugin: a shared library that defines `mvx_plugin`.
 *
 * A plugin runs inside each process of the leader, with a dynamic linker and a C library of its
 * own. Its hooks run on the program's threads, and may run on several at once. Each process gets a
 * fresh copy, after fork as after execve.
 */
#ifndef MVX_PLUGIN_H
#define MVX_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MVX_PLUGIN_VERSION 1

enum mvx_action {
  MVX_PROCEED, /* With the arguments as they are now. */
  MVX_ANSWER   /* With `result`, in place of the call. */
};

/* A system call, or a call of the vDSO. */
struct mvx_call {
  long number;
  uint64_t args[6];
  long result;      /* An error is a negated errno. */
  const char* name; /* Empty if mvx does not know the number. */
  uint64_t site;    /* The address after the instruction. */
  int tid;
  uint8_t from_vdso;
  uint8_t path_args; /* Bit i is set if args[i] points to a path. */
};

/* A call of a detoured function. */
struct mvx_function {
  const char* name;
  uint64_t args[6]; /* The integer and pointer arguments. */
  uint64_t result;
  uint64_t return_address;
  int tid;
};

struct mvx_host {
  uint32_t version;
  /* Only during start(). Detours each function of that name in the program and its libraries.
   * Returns 0, or -1 if the name is too long or there are too many. */
  int (*detour)(const char* name);
  /* The program's pointers may be bad. These return how many bytes they could copy. */
  size_t (*read)(void* to, uint64_t from, size_t size);
  size_t (*write)(uint64_t to, const void* from, size_t size);
};

/* Any hook may be null. */
struct mvx_plugin {
  uint32_t version; /* MVX_PLUGIN_VERSION */
  /* argv[0] is the plugin's path, and the rest come from --plugin-arg. Returns null, or the reason
   * why the plugin cannot work. */
  const char* (*start)(const struct mvx_host* host, int argc, char** argv);
  /* Before the process exits or executes another program, but not when a signal kills it. */
  void (*finish)(void);

  enum mvx_action (*before_call)(struct mvx_call* call);
  /* May change the result, and what the call has written. */
  void (*after_call)(struct mvx_call* call);
  /* Returns the value for the program. */
  uint64_t (*on_rdtsc)(uint64_t counter);
  enum mvx_action (*before_function)(struct mvx_function* function);
  void (*after_function)(struct mvx_function* function);
};

__attribute__((visibility("default"))) extern const struct mvx_plugin mvx_plugin;

#ifdef __cplusplus
}
#endif

#endif
