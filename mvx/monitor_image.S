.section .rodata
.globl mvx_monitor_start, mvx_monitor_end
mvx_monitor_start:
  .incbin MONITOR_FILE
mvx_monitor_end:

.section .note.GNU-stack, "", @progbits
