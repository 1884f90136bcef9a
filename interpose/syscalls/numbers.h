// The numbers of calls and requests that are newer than Debian 12's kernel headers. Newer headers
// have the same values, in other words.
#pragma once

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#undef SYS_uretprobe
#define SYS_uretprobe 335
#undef SYS_uprobe
#define SYS_uprobe 336
#undef SYS_cachestat
#define SYS_cachestat 451
#undef SYS_fchmodat2
#define SYS_fchmodat2 452
#undef SYS_map_shadow_stack
#define SYS_map_shadow_stack 453
#undef SYS_futex_wake
#define SYS_futex_wake 454
#undef SYS_futex_wait
#define SYS_futex_wait 455
#undef SYS_futex_requeue
#define SYS_futex_requeue 456
#undef SYS_statmount
#define SYS_statmount 457
#undef SYS_listmount
#define SYS_listmount 458
#undef SYS_lsm_get_self_attr
#define SYS_lsm_get_self_attr 459
#undef SYS_lsm_set_self_attr
#define SYS_lsm_set_self_attr 460
#undef SYS_lsm_list_modules
#define SYS_lsm_list_modules 461
#undef SYS_mseal
#define SYS_mseal 462
#undef SYS_setxattrat
#define SYS_setxattrat 463
#undef SYS_getxattrat
#define SYS_getxattrat 464
#undef SYS_listxattrat
#define SYS_listxattrat 465
#undef SYS_removexattrat
#define SYS_removexattrat 466
#undef SYS_open_tree_attr
#define SYS_open_tree_attr 467
#undef SYS_file_getattr
#define SYS_file_getattr 468
#undef SYS_file_setattr
#define SYS_file_setattr 469
#undef SYS_listns
#define SYS_listns 470
#undef SYS_rseq_slice_yield
#define SYS_rseq_slice_yield 471
#undef SYS_fchroot
#define SYS_fchroot 472
#undef SYS_cell_create
#define SYS_cell_create 473
#undef SYS_cell_configure
#define SYS_cell_configure 474
#undef SYS_cell_info
#define SYS_cell_info 475
#undef SYS_cell_open
#define SYS_cell_open 476
#undef SYS_cell_kill
#define SYS_cell_kill 477
#undef SYS_pidfd_configure
#define SYS_pidfd_configure 478

#undef F_DUPFD_QUERY
#define F_DUPFD_QUERY 1027
#undef F_CREATED_QUERY
#define F_CREATED_QUERY 1028
#undef PR_SET_MDWE
#define PR_SET_MDWE 65
#undef PR_GET_MDWE
#define PR_GET_MDWE 66
#undef PR_SET_MEMORY_MERGE
#define PR_SET_MEMORY_MERGE 67
#undef PR_GET_MEMORY_MERGE
#define PR_GET_MEMORY_MERGE 68
