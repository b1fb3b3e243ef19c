# The build tree links to the scripts, so an edit to one shows at once.
function(pleat_scripts folder destination)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${destination})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/${destination}/${folder} SYMBOLIC)
    install(DIRECTORY ${folder} DESTINATION ${destination})
endfunction()

pleat_scripts(widgets lib/pleat)
pleat_scripts(visis share/pleat)
pleat_scripts(examples share/pleat)
