add_executable(rowsort-example example.c)
target_link_libraries(rowsort-example PRIVATE rowsort::rowsort)
add_test(NAME library-example COMMAND rowsort-example)
set_tests_properties(library-example PROPERTIES PASS_REGULAR_EXPRESSION
                     "^b.1.=2 d.3.=2 a.0.=0.5 c.2.=-1\ng.2.=4 e.0.=3 h.3.=1.5 f.1.=1\n$")

if(ROWSORT_HAS_CUDA AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/gpu/CMakeLists.txt)
    add_subdirectory(gpu)
endif()
