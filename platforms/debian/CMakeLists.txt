# CPack makes pleat-daemon, which needs no Tcl or X, and pleat, which adds the rest.
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME pleat COMPONENT daemon)

set(changelog ${CMAKE_CURRENT_BINARY_DIR}/changelog.gz)
add_custom_command(OUTPUT ${changelog} DEPENDS ${PROJECT_SOURCE_DIR}/CHANGELOG.md
    COMMAND gzip -9nc ${PROJECT_SOURCE_DIR}/CHANGELOG.md > ${changelog} VERBATIM)
add_custom_target(changelog ALL DEPENDS ${changelog})
install(FILES ${changelog} DESTINATION share/doc/pleat-daemon COMPONENT daemon)
install(FILES ${changelog} DESTINATION share/doc/pleat)

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "The pleat maintainers")
set(CPACK_STRIP_FILES ON)
# Whatever the builder's umask.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

string(JOIN "\n" about
    "pleat samples running programs, and puts counters and timers into them,"
    "with no rebuild, no restart and no root." "" "")

set(CPACK_DEBIAN_DAEMON_PACKAGE_NAME pleat-daemon)
set(CPACK_DEBIAN_DAEMON_DESCRIPTION "${about}This package has the daemon, the command line and the manual. It is all
that a compute node or a server needs.")
set(CPACK_DEBIAN_DAEMON_PACKAGE_SUGGESTS "openssh-client, pleat")

set(CPACK_DEBIAN_FULL_PACKAGE_NAME pleat)
set(CPACK_DEBIAN_FULL_DESCRIPTION "${about}This package adds the windows, the Tcl and C++ libraries for writing more,
and the 68020 agents.")
set(CPACK_DEBIAN_FULL_PACKAGE_DEPENDS "pleat-daemon (= ${PROJECT_VERSION}), tk8.6")
set(CPACK_DEBIAN_FULL_PACKAGE_RECOMMENDS "fonts-dejavu-core, openssh-client, tcl, tk")
set(CPACK_DEBIAN_FULL_PACKAGE_SUGGESTS "hatari, qemu-system-misc")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
