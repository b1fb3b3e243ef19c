# Each page of the manual is also a man page: commands.md is pleat(1), and TOPIC.md is pleat-TOPIC(7).
find_program(LOWDOWN lowdown)
if(NOT LOWDOWN)
    message(STATUS "No lowdown, so no man pages")
    return()
endif()

file(GLOB pages CONFIGURE_DEPENDS *.md)
foreach(page ${pages})
    cmake_path(GET page STEM topic)
    set(name pleat-${topic})
    set(section 7)
    if(topic STREQUAL commands)
        set(name pleat)
        set(section 1)
    endif()
    set(manual ${CMAKE_CURRENT_BINARY_DIR}/${name}.${section})
    add_custom_command(OUTPUT ${manual} DEPENDS ${page} VERBATIM
        COMMAND ${LOWDOWN} -s -Tman --out-no-smarty --nroff-nolinks -M title=${name} -M section=${section}
                -M "source=pleat ${PROJECT_VERSION}" -o ${manual} ${page}
        COMMAND sed -i [[s/\\e|/|/g]] ${manual}) # lowdown keeps the backslash of a bar in a table
    install(FILES ${manual} DESTINATION share/man/man${section})
    list(APPEND manuals ${manual})
endforeach()
add_custom_target(man_pages ALL DEPENDS ${manuals})
