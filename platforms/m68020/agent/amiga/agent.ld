/* For to_hunk.tcl: one section of code and data from address 0, and one that is cleared. */
ENTRY(entry)
SECTIONS {
    .text 0 : { *(.text.entry) *(.text .text.* .rodata .rodata.* .data .data.*) . = ALIGN(4); }
    .bss : ALIGN(4) { bss_start = .; *(.bss .bss.* COMMON) . = ALIGN(4); bss_end = .; }
    /DISCARD/ : { *(.eh_frame .comment .note.*) }
}
