/* Clear of what a null pointer reaches. QEMU puts its description of the machine right after the image. */
base = 0x10000;
INCLUDE agent.ld
boot_information = bss_end;
