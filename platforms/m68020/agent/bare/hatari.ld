/* Without a ROM, Hatari always loads a program here. A GEMDOS header goes before it, with no relocations. */
base = 0x1100;
SECTIONS {
    .header base - 28 : { SHORT(0x601a) LONG(bss_start - base) LONG(0) LONG(0) LONG(0) LONG(0) LONG(0) SHORT(1) }
}
INCLUDE agent.ld
