find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

# All of the command but main, which the tests and fuzzers link too.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(main|gpu_cuda|gpu_absent)\\.c$")
add_library(rowsort_command STATIC ${sources})
target_include_directories(rowsort_command PUBLIC .)
# The samples of sorted runs must compare exactly as the library sorts, so they use its key_code.h.
set_property(SOURCE table/segment.c PROPERTY INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/kernels)
# Likewise the quantiles and ranks of long rows must have the bits that the library would give.
set_source_files_properties(table/quantiles.c target/sorted_ranking.c PROPERTIES
    INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/kernels COMPILE_OPTIONS -ffp-contract=off)
target_link_libraries(rowsort_command PUBLIC rowsort_io rowsort_static MPI::MPI_C PkgConfig::JANSSON)
if(ROWSORT_HAS_CUDA)
    target_sources(rowsort_command PRIVATE batch/gpu_cuda.c)
    target_link_libraries(rowsort_command PUBLIC CUDA::cudart_static ${CMAKE_DL_LIBS})
else()
    target_sources(rowsort_command PRIVATE batch/gpu_absent.c)
endif()

add_executable(rowsort cli/main.c)
target_link_libraries(rowsort PRIVATE rowsort_command)
