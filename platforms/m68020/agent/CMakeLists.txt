# The agents are 68020 code, so they are built by commands of their own, beside the host's compiler.
find_program(M68K_CXX m68k-linux-gnu-g++)
find_program(TCLSH tclsh)
if(NOT M68K_CXX OR NOT TCLSH)
    message(STATUS "Leaving out the 68020 agents, which need m68k-linux-gnu-g++ and tclsh")
    add_custom_target(pleat_agents)
    return()
endif()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(agents ${PROJECT_BINARY_DIR}/share/pleat/agents)
file(MAKE_DIRECTORY ${agents})
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.hpp *.ld)
file(GLOB shared_headers ../*.hpp)
file(GLOB core CONFIGURE_DEPENDS *.cpp *.S)
set(flags -std=c++20 -O2 -I${PROJECT_SOURCE_DIR} -Wall -Wextra -Wno-missing-field-initializers
          $<$<BOOL:${PLEAT_WERROR}>:-Werror> -msoft-float -ffreestanding -fno-pic -fno-exceptions -fno-rtti
          -fno-asynchronous-unwind-tables -fno-strict-aliasing -fno-delete-null-pointer-checks
          -fno-tree-loop-distribute-patterns --param=min-pagesize=0)
set(link -m68020 -nostdlib -static -Wl,--build-id=none,--no-warn-rwx-segments)

# Links the core, the bare-metal agent and bare/BOARD.cpp into BOARD.elf.
function(bare_metal_agent board)
    set(sources ${core} ${here}/bare/main.cpp ${here}/bare/entry.S)
    add_custom_command(OUTPUT ${board}.elf
        COMMAND ${M68K_CXX} ${flags} -m68000 -c ${here}/bare/${board}.cpp -o ${board}.o
        COMMAND ${M68K_CXX} ${flags} ${link} ${ARGN} -L${here}/bare -T ${board}.ld ${sources} ${board}.o -o ${board}.elf
        DEPENDS ${sources} bare/${board}.cpp ${headers} ${shared_headers} COMMAND_EXPAND_LISTS)
endfunction()

bare_metal_agent(qemu)
add_custom_command(OUTPUT ${agents}/qemu.elf COMMAND ${CMAKE_COMMAND} -E copy qemu.elf ${agents} DEPENDS qemu.elf)

bare_metal_agent(hatari -DSTARTS_IN_USER_MODE)
add_custom_command(OUTPUT ${agents}/hatari.prg
    COMMAND m68k-linux-gnu-objcopy -O binary --set-section-flags .header=alloc,load,contents hatari.elf
            ${agents}/hatari.prg
    DEPENDS hatari.elf)

file(GLOB amiga CONFIGURE_DEPENDS amiga/*.cpp amiga/*.S)
add_custom_command(OUTPUT ${agents}/pleat-agent
    COMMAND ${M68K_CXX} ${flags} ${link} -DSHARED_PROCESSOR -Wl,-q -T ${here}/amiga/agent.ld ${core} ${amiga} -o amiga.elf
    COMMAND ${TCLSH} ${here}/amiga/to_hunk.tcl amiga.elf ${agents}/pleat-agent
    DEPENDS ${core} ${amiga} amiga/to_hunk.tcl ${headers} ${shared_headers} COMMAND_EXPAND_LISTS)

set(built ${agents}/qemu.elf ${agents}/hatari.prg ${agents}/pleat-agent)
add_custom_target(pleat_agents ALL DEPENDS ${built})
install(FILES ${built} DESTINATION share/pleat/agents)
