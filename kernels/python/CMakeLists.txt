# The Python package's extension, for the stable ABI of Python 3.11 and later. pyproject.toml drives this.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
Python_add_library(rowsort_python MODULE core.c rows.c)
set(abi abi3)
if(SKBUILD_SOABI MATCHES "^cpython-[0-9]+t") # free-threaded
    set(abi ${SKBUILD_SOABI})
endif()
set_target_properties(rowsort_python PROPERTIES OUTPUT_NAME _core SUFFIX .${abi}.so)
target_link_libraries(rowsort_python PRIVATE rowsort::static)
# Its copy of the CUDA runtime must not meet PyTorch's or CuPy's.
target_link_options(rowsort_python PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS rowsort_python LIBRARY DESTINATION rowsort)
