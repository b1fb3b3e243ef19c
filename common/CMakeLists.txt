find_package(Boost 1.81 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(Threads REQUIRED)
find_program(RPCGEN rpcgen REQUIRED)
pkg_check_modules(TIRPC REQUIRED libtirpc)
# We use only its XDR. The shared library would load Kerberos into every one of our programs.
find_library(XDR NAMES libtirpc.a tirpc HINTS ${TIRPC_LIBRARY_DIRS} REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated}/wire)
file(GLOB protocols CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} wire/*.x)
foreach(protocol ${protocols})
    string(REGEX REPLACE "\\.x$" "" stem ${generated}/${protocol})
    add_custom_command(OUTPUT ${stem}.h ${stem}.c
        COMMAND ${CMAKE_COMMAND} -E rm -f ${stem}.h ${stem}.c
        COMMAND ${RPCGEN} -i 0 -h -o ${stem}.h ${protocol}
        COMMAND ${RPCGEN} -i 0 -c -o ${stem}.c ${protocol}
        DEPENDS ${protocol} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    list(APPEND codecs ${stem}.c)
endforeach()

pleat_sources(sources)
list(FILTER sources EXCLUDE REGEX "/link/tls[a-z_]*\\.cpp$")
add_library(pleat_common STATIC ${sources} ${codecs})
pleat_folder(pleat_common common)
target_include_directories(pleat_common SYSTEM PUBLIC ${generated} ${TIRPC_INCLUDE_DIRS})
target_compile_definitions(pleat_common PUBLIC PLEAT_VERSION="${PROJECT_VERSION}")
target_link_libraries(pleat_common PUBLIC Boost::headers fmt::fmt ${XDR} Threads::Threads)
target_link_options(pleat_common INTERFACE LINKER:--exclude-libs,libtirpc.a)

# Apart, so that only the programs that speak TLS need OpenSSL.
add_library(pleat_tls STATIC link/tls.cpp link/tls_transport.cpp)
target_link_libraries(pleat_tls PUBLIC pleat_common PRIVATE OpenSSL::SSL)
