# Included into SimGrid's own build, to make it several times shorter: no debug data, sources
# compiled in batches so that headers are read once, and full optimization only for the solver.
function(shorten_build)
  target_compile_options(simgrid PRIVATE -O1 -g0 -w)
  target_compile_options(python-bindings PRIVATE -O1 -g0 -w)

  # Each source declares its default log category under one name, which would clash in a batch.
  target_compile_definitions(simgrid PRIVATE _misuse_of_XBT_LOG_macros_detected__default=SOURCE_ID)
  set_target_properties(simgrid PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16 UNITY_BUILD_UNIQUE_ID SOURCE_ID)

  get_target_property(sources simgrid SOURCES)
  set(solver ${sources})
  list(FILTER solver INCLUDE REGEX "lmm/(System|fair_bottleneck)\\.cpp|ptask_L07\\.cpp")
  set_source_files_properties(${solver} PROPERTIES COMPILE_OPTIONS -O2)

  # These define private names that others define too.
  set(alone ${sources})
  list(FILTER alone INCLUDE REGEX "\\.c$|xbt_misc|vm_load|(host|link)_energy|link_load")
  set_source_files_properties(${alone} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

cmake_language(DEFER CALL shorten_build)

# SimGrid demands libpython, which a module does not need and CMake may find in the wrong Python.
# pybind11 finds the headers by itself, from PYTHON_EXECUTABLE.
file(WRITE ${CMAKE_BINARY_DIR}/stand_ins/FindPython3.cmake
  "set(Python3_Interpreter_FOUND ON)\nset(Python3_Development_FOUND ON)\n")
list(PREPEND CMAKE_MODULE_PATH ${CMAKE_BINARY_DIR}/stand_ins)
set(SIMGRID_PYTHON_LIBDIR lib)
