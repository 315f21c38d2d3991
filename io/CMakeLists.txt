# Any HDF5 will do, serial or parallel: only its serial API is used.
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C HL)
find_package(PkgConfig REQUIRED)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libdeflate libzstd liblz4 liblzf blosc libxxhash)

add_library(rowsort_io STATIC
    array.c array_read.c array_sources.c array_write.c attribute.c box.c claim.c codec.c filter.c h5.c
    input.c journal.c mapped_writes.c number.c output.c output_dataset.c outside.c
    partial.c piece.c pool.c raw_file.c references.c
    relink.c scale.c stage.c status.c)
target_include_directories(rowsort_io PUBLIC .)
target_include_directories(rowsort_io SYSTEM PUBLIC ${HDF5_INCLUDE_DIRS})
target_compile_definitions(rowsort_io PUBLIC H5_USE_110_API)
target_link_libraries(rowsort_io PUBLIC ${HDF5_HL_LIBRARIES} ${HDF5_LIBRARIES} PkgConfig::CODECS Threads::Threads m)
pkg_check_modules(ISAL QUIET IMPORTED_TARGET libisal)
target_compile_definitions(rowsort_io PRIVATE ROWSORT_HAS_ISAL=$<BOOL:${ISAL_FOUND}>)
if(ISAL_FOUND)
    target_link_libraries(rowsort_io PUBLIC PkgConfig::ISAL)
else()
    message(STATUS "rowsort: without ISA-L, gzip levels 1 to 4 are slower")
endif()
if(HDF5_IS_PARALLEL)
    target_link_libraries(rowsort_io PUBLIC MPI::MPI_C) # its header includes mpi.h
endif()
