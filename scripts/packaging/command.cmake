# The installed command finds the HDF5 and MPI that it was built with, even when no module is loaded.
# The built one has that path too. CMake would otherwise pad its own with an empty entry, which means the
# working folder.
set_target_properties(rowsort PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS rowsort)

# The jobs find the scaling tool by a relative path, so both keep their places from the source tree.
set(shared_folder ${CMAKE_INSTALL_DATADIR}/rowsort)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/jobs DESTINATION ${shared_folder} USE_SOURCE_PERMISSIONS)
install(PROGRAMS ../scaling.py DESTINATION ${shared_folder}/scripts)
install(DIRECTORY ../rowsort_scaling DESTINATION ${shared_folder}/scripts PATTERN __pycache__ EXCLUDE)
file(RELATIVE_PATH tool ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/rowsort/scripts/scaling.py)
file(CREATE_LINK ${tool} ${CMAKE_CURRENT_BINARY_DIR}/rowsort-scaling SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rowsort-scaling TYPE BIN)

install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME rowsort)

if(NOT CMAKE_CROSSCOMPILING)
    set(manual ${CMAKE_CURRENT_BINARY_DIR}/rowsort.1)
    add_custom_command(OUTPUT ${manual} VERBATIM
                       COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/write-manual $<TARGET_FILE:rowsort> ${manual}
                       DEPENDS rowsort $<TARGET_NAME_IF_EXISTS:rowsort-bench> write-manual help-to-roff.awk)
    add_custom_target(rowsort-manual ALL DEPENDS ${manual})
    install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
