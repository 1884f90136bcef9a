/* One segment whose addresses are its file offsets, so that the file is its own memory image. */
PHDRS {
  image PT_LOAD FLAGS(5) FILEHDR PHDRS;
  dynamic PT_DYNAMIC FLAGS(4);
  unwind PT_GNU_EH_FRAME;
}

SECTIONS {
  . = SIZEOF_HEADERS;
  .hash : { *(.hash) } :image
  .gnu.hash : { *(.gnu.hash) }
  .dynsym : { *(.dynsym) }
  .dynstr : { *(.dynstr) }
  .gnu.version : { *(.gnu.version) }
  .gnu.version_d : { *(.gnu.version_d) }
  .dynamic : { *(.dynamic) } :image :dynamic
  .eh_frame_hdr : { *(.eh_frame_hdr) } :image :unwind
  .eh_frame : { KEEP(*(.eh_frame)) } :image
  .text : { *(.text*) }
  /DISCARD/ : { *(.note*) *(.got*) *(.data*) *(.bss*) }
}

VERSION {
  LINUX_2.6 { global: *; };
}
