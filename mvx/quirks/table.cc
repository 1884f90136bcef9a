// The built-in table of quirks.
#include "mvx/quirks/quirk.h"

namespace mvx {

Quirks built_in_quirks() {
  using enum Mechanism;
  const auto runtime = [](const char* program, Names functions, Names libraries = {}) {
    return Quirk{.program = program,
                 .mechanism = kCodeLayout,
                 .names = std::move(functions),
                 .libraries = std::move(libraries)};
  };
  return {
      // These hash, sort or print the addresses of their objects.
      runtime("Python", {"Py_Initialize"}, {"libpython"}),
      runtime("V8", {"napi_create_object", "_ZN2v87Isolate10GetCurrentEv"},
              {"libnode.so", "libv8"}),
      runtime("Ruby", {"ruby_init"}, {"libruby"}),
      runtime("Perl", {"perl_construct"}, {"libperl.so"}),
      runtime("Java", {"JNI_CreateJavaVM"}, {"libjli.so", "libjvm.so"}),
      runtime("GCC", {"plugin_default_version_check"}),
      runtime("LLVM", {"LLVMContextCreate"}, {"libLLVM", "librustc_driver"}),
      runtime("MariaDB", {"_Z11mysqld_mainiPPc"}),
      // When it collects garbage depends on where its own records are. It is often stripped.
      {.program = "Go", .mechanism = kCodeLayout, .sections = {".go.buildinfo", ".gopclntab"}},
      // These hash or print the addresses of their own functions and static objects too.
      {"Python", kCommonImage, {"Py_Initialize"}},
      {"Ruby", kCommonImage, {"ruby_init"}},
      // It writes the addresses of its counters' descriptions into the index of its shared memory.
      {"Varnish", kCommonImage, {"VRT_VSC_Alloc"}},
      // It mixes an address into its generator, and keeps its own record of RDRAND and RDSEED.
      {"OpenSSL", kShareOutput, {"RAND_bytes_ex", "RAND_priv_bytes_ex"}, 1, 2},
      {"OpenSSL", kShareOutput, {"RAND_bytes", "RAND_priv_bytes"}, 0, 1},
      {"OpenSSL", kHideRandomInstructions, {"OPENSSL_ia32cap=~0x4000000000000000:~0x40000"}},
      {"OpenSSL", kPlaintext, {"SSL_write"}, 1, 2},
      {"OpenSSL", kPlaintextWithCount, {"SSL_write_ex"}, 1, 2},
      {"OpenSSL", kEndOfPlaintext, {"SSL_free"}},
      {"GnuTLS", kPlaintext, {"gnutls_record_send"}, 1, 2},
      {"GnuTLS", kEndOfPlaintext, {"gnutls_deinit"}},
      // It hashes its version into the keys. This is the format of the line that announces that.
      {"OpenSSH", kShareString, {"SSH-%d.%d-%.100s", "SSH-%d.%d-%s"}, 4},
      // It mixes addresses into the seed of its generator.
      {"HAProxy", kShareInput, {"ha_random_seed"}, 0, 1},
      // It finds idle connections by a hash of addresses, which a seeded follower has moved.
      {"HAProxy", kShareResult, {"conn_calculate_hash"}},
      // It calls time(), and then hashes some addresses to seed its tables.
      {"Lua", kShareSeedRegister, {"lua_newstate"}, 0, 0, 2},
      // It logs structures with uninitialised padding, and then a checksum of them. The cache of
      // its catalogue and the rows that it spills hold pointers too.
      {"PostgreSQL", kStaleInput, {"XLogRegisterData"}, 0, 1},
      {"PostgreSQL", kStaleInput, {"XLogRegisterBufData"}, 1, 2},
      {"PostgreSQL", kStaleFile, {"/pg_internal.init", "/pgsql_tmp/"}},
      // It seeds the generators that decide when it gives memory back with its own addresses.
      {"jemalloc", kCommonAddresses, {"mallctlnametomib"}},
      // ThreadSanitizer starts a thread that only gives memory back, and that the leader lacks.
      {"sanitizers", kSkip, {"_ZN11__sanitizer21internal_start_threadEPFPvS0_ES0_"}},
      // These are for --heap-fill, in whichever file defines them.
      {"libc", kAllocates, {"malloc"}, 0, 0},
      {"libc", kAllocates, {"aligned_alloc", "memalign"}, 0, 1},
      {"libc", kAllocatesCleared, {"calloc"}, 0, 1},
      {"libc", kReallocates, {"realloc"}, 0, 1},
      {"libc", kFrees, {"free"}, 0},
      // A thread that computes between these is best pre-empted at one, if another build is to
      // follow.
      {"libc",
       kCountCalls,
       {"pthread_mutex_lock", "pthread_mutex_trylock", "pthread_rwlock_rdlock",
        "pthread_rwlock_wrlock", "pthread_spin_lock", "sem_wait"}},
      // Threads synchronise through these, or share the state that they keep.
      {"libc",
       kRunInTurn,
       {"pthread_mutex_lock",
        "pthread_mutex_trylock",
        "pthread_mutex_timedlock",
        "pthread_mutex_clocklock",
        "pthread_mutex_unlock",
        "pthread_cond_wait",
        "pthread_cond_timedwait",
        "pthread_cond_clockwait",
        "pthread_cond_signal",
        "pthread_cond_broadcast",
        "pthread_cond_destroy",
        "pthread_rwlock_rdlock",
        "pthread_rwlock_wrlock",
        "pthread_rwlock_tryrdlock",
        "pthread_rwlock_trywrlock",
        "pthread_rwlock_timedrdlock",
        "pthread_rwlock_timedwrlock",
        "pthread_rwlock_unlock",
        "pthread_spin_lock",
        "pthread_spin_trylock",
        "pthread_spin_unlock",
        "pthread_barrier_wait",
        "pthread_once",
        "pthread_create",
        "pthread_join",
        "pthread_detach",
        "sem_wait",
        "sem_trywait",
        "sem_timedwait",
        "sem_clockwait",
        "sem_post",
        "malloc",
        "calloc",
        "realloc",
        "free",
        "memalign",
        "aligned_alloc",
        "posix_memalign",
        "printf",
        "fprintf",
        "vfprintf",
        "__printf_chk",
        "__fprintf_chk",
        "__vfprintf_chk",
        "puts",
        "fputs",
        "fputc",
        "putc",
        "putchar",
        "fwrite",
        "fflush",
        "fopen",
        "fclose",
        "rand",
        "random",
        "localtime_r",
        "gmtime_r"}},
  };
}

Quirks quirks_with(const Quirks& quirks, Mechanism wanted) {
  Quirks found = quirks;
  std::erase_if(found, [wanted](const Quirk& quirk) { return quirk.mechanism != wanted; });
  return found;
}

}  // namespace mvx
