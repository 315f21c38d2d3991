add_subdirectory(library)
if(ROWSORT_BUILD_COMMAND)
    add_subdirectory(command)
endif()
