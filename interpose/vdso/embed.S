.section .rodata
.globl mvx_vdso_start, mvx_vdso_end
.hidden mvx_vdso_start, mvx_vdso_end
mvx_vdso_start:
  .incbin VDSO_FILE
mvx_vdso_end:

.section .note.GNU-stack, "", @progbits
