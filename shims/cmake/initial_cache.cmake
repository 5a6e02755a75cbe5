# `nvcc-shim run -- cmake` loads this file with -C. The build folder gets its own copy of the hook, so that it can be
# configured again without nvcc-shim. A hook of the user's stays.
if(CMAKE_VERSION VERSION_LESS 3.18 OR DEFINED CACHE{CMAKE_PROJECT_INCLUDE})
  return()
endif()
configure_file("${CMAKE_CURRENT_LIST_DIR}/project_hook.cmake" "${CMAKE_BINARY_DIR}/nvcc-shim.cmake" COPYONLY)
set(CMAKE_PROJECT_INCLUDE "${CMAKE_BINARY_DIR}/nvcc-shim.cmake" CACHE INTERNAL "")
set(_nvcc_shim_prefix "$ENV{CUDA_HOME}" CACHE INTERNAL "")
