// The table of quirks.
#include "mvx/quirks/quirk.h"

namespace mvx {

std::span<const Quirk> all_quirks() {
  static constexpr Quirk kQuirks[] = {
      // It mixes an address into its generator, and keeps its own record of RDRAND and RDSEED.
      {"OpenSSL", Mechanism::kShareOutput, "RAND_bytes_ex RAND_priv_bytes_ex", 1, 2},
      {"OpenSSL", Mechanism::kShareOutput, "RAND_bytes RAND_priv_bytes", 0, 1},
      {"OpenSSL", Mechanism::kHideRandomInstructions,
       "OPENSSL_ia32cap=~0x4000000000000000:~0x40000"},
      // It mixes addresses into the seed of its generator.
      {"HAProxy", Mechanism::kShareInput, "ha_random_seed", 0, 1},
      // It calls time(), and then hashes some addresses to seed its tables.
      {"Lua", Mechanism::kShareSeedRegister, "lua_newstate", 0, 0, 2},
      // It logs structures with uninitialised padding, and then a checksum of them. The cache of
      // its catalogue and the rows that it spills hold pointers too.
      {"PostgreSQL", Mechanism::kStaleInput, "XLogRegisterData", 0, 1},
      {"PostgreSQL", Mechanism::kStaleInput, "XLogRegisterBufData", 1, 2},
      {"PostgreSQL", Mechanism::kStaleFile, "/pg_internal.init"},
      {"PostgreSQL", Mechanism::kStaleFile, "/pgsql_tmp/"},
      // It seeds the generators that decide when it gives memory back with its own addresses.
      {"jemalloc", Mechanism::kCommonAddresses, "mallctlnametomib"},
      // A thread that computes between these is best pre-empted at one, if another build is to
      // follow.
      {"libc", Mechanism::kCountCalls,
       "pthread_mutex_lock pthread_mutex_trylock pthread_rwlock_rdlock pthread_rwlock_wrlock "
       "pthread_spin_lock sem_wait"},
      // Threads synchronise through these, or share the state that they keep.
      {"libc", Mechanism::kRunInTurn,
       "pthread_mutex_lock pthread_mutex_trylock pthread_mutex_timedlock pthread_mutex_clocklock "
       "pthread_mutex_unlock pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait "
       "pthread_cond_signal pthread_cond_broadcast pthread_cond_destroy pthread_rwlock_rdlock "
       "pthread_rwlock_wrlock pthread_rwlock_tryrdlock pthread_rwlock_trywrlock "
       "pthread_rwlock_timedrdlock pthread_rwlock_timedwrlock pthread_rwlock_unlock "
       "pthread_spin_lock pthread_spin_trylock pthread_spin_unlock pthread_barrier_wait "
       "pthread_once pthread_create pthread_join pthread_detach sem_wait sem_trywait sem_timedwait "
       "sem_clockwait sem_post malloc calloc realloc free memalign aligned_alloc posix_memalign "
       "printf fprintf vfprintf __printf_chk __fprintf_chk __vfprintf_chk puts fputs fputc putc "
       "putchar fwrite fflush fopen fclose rand random localtime_r gmtime_r"},
  };
  return kQuirks;
}

}  // namespace mvx
