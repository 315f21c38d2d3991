add_executable(rowsort-faulty faults.c stand_in_cluster.c stand_in_gpu.c ${PROJECT_SOURCE_DIR}/src/cli/main.c)
target_link_libraries(rowsort-faulty PRIVATE rowsort_command ${CMAKE_DL_LIBS})
set(wrapped pread pwrite fsync rename renameat2 unlink malloc calloc realloc json_set_alloc_funcs posix_spawn H5Oopen
    H5Fclose open stat lstat fstat opendir readdir mkdir ftruncate fchmod fchown flistxattr fsetxattr
    fcntl lseek fgetxattr getxattr setxattr posix_spawn_file_actions_adddup2 access H5Zregister
    gpu_await gpu_allocate gpu_free gpu_pin gpu_copy gpu_workspace_size gpu_sort rowsort_sort step_run_held)
if(ROWSORT_HAS_CUDA)
    list(APPEND wrapped cudaMemcpyAsync)
endif()
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
target_link_options(rowsort-faulty PRIVATE ${wrapped})
