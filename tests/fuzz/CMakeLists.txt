# scripts/fuzz sets this. Other builds only compile the fuzzer, so that it cannot fall behind.
if(ROWSORT_FUZZ)
    add_executable(rowsort-fuzz main.c stored.c user_input.c)
    target_link_options(rowsort-fuzz PRIVATE -fsanitize=fuzzer)
else()
    add_library(rowsort-fuzz OBJECT main.c stored.c user_input.c)
endif()
target_link_libraries(rowsort-fuzz PRIVATE rowsort_command)
