/* The board's file sets `base`. Data starts on a page of its own, since a write near code makes an emulator
 * translate that code again. */
ENTRY(entry)
SECTIONS {
    . = base;
    .text : { *(.text.entry) *(.text .text.* .rodata .rodata.*) }
    .data : ALIGN(4096) { *(.data .data.*) . = ALIGN(4); }
    .bss : ALIGN(4) { bss_start = .; *(.bss .bss.* COMMON) . = ALIGN(4); bss_end = .; }
    /DISCARD/ : { *(.eh_frame .comment .note.*) }
}
