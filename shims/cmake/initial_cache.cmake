# `nvcc-shim run -- cmake` loads this file with -C. The build folder gets its own copy of the hook, so that it can be
# configured again without nvcc-shim.
function(_nvcc_shim_install_hook)
  set(hook "${CMAKE_BINARY_DIR}/nvcc-shim.cmake")
  # Among the sources, `git clean` would take the hook and leave the cache that names it.
  if(CMAKE_BINARY_DIR STREQUAL CMAKE_SOURCE_DIR)
    set(hook "${CMAKE_BINARY_DIR}/CMakeFiles/nvcc-shim.cmake")
  endif()

  # The variable holds one file, and a hook of the user's comes first.
  if(DEFINED CACHE{CMAKE_PROJECT_INCLUDE} AND NOT CMAKE_PROJECT_INCLUDE STREQUAL hook)
    return()
  endif()
  foreach(file "${CMAKE_SOURCE_DIR}/CMakeLists.txt" "${CMAKE_TOOLCHAIN_FILE}" "$ENV{CMAKE_TOOLCHAIN_FILE}")
    if(EXISTS "${file}" AND NOT DEFINED CACHE{CMAKE_PROJECT_INCLUDE})
      file(STRINGS "${file}" mentions REGEX "CMAKE_PROJECT_INCLUDE")
      if(mentions)
        return()
      endif()
    endif()
  endforeach()

  configure_file("${CMAKE_CURRENT_LIST_DIR}/project_hook.cmake" "${hook}" COPYONLY)
  set(CMAKE_PROJECT_INCLUDE "${hook}" CACHE INTERNAL "")
  # A folder keeps its compiler, so it keeps that compiler's prefix too.
  if(NOT DEFINED CACHE{_nvcc_shim_prefix})
    set(_nvcc_shim_prefix "$ENV{CUDA_HOME}" CACHE INTERNAL "")
  endif()
endfunction()

if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.19 AND EXISTS "${CMAKE_SOURCE_DIR}")
  _nvcc_shim_install_hook()
endif()
