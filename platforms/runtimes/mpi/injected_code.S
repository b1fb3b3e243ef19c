/* The bytes of injected/main.cpp, as pleatd copies them into programs. */
        .section .rodata
        .globl pleat_mpi_code, pleat_mpi_code_end
        .hidden pleat_mpi_code, pleat_mpi_code_end
pleat_mpi_code:
        .incbin INJECTED_CODE
pleat_mpi_code_end:

        .section .note.GNU-stack, "", @progbits
