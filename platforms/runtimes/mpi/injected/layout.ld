/* Code and constants alone, to be copied anywhere. The link fails if anything refers to data. */
ENTRY(serve_probe)
SECTIONS {
    .text 0 : { KEEP(*(.text.entry)) *(.text*) *(.rodata*) . = ALIGN(16); library = .; }
    /DISCARD/ : { *(.data*) *(.bss*) *(.eh_frame*) *(.note*) }
}
