# `nvcc-shim run -- cmake` loads this file with -C. The build folder gets its own copy of each hook, so that it can be
# configured again without nvcc-shim.
function(_nvcc_shim_install_hook variable source name)
  set(hook "${CMAKE_BINARY_DIR}/${name}")
  # Among the sources, `git clean` would take the hook and leave the cache that names it.
  if(CMAKE_BINARY_DIR STREQUAL CMAKE_SOURCE_DIR)
    set(hook "${CMAKE_BINARY_DIR}/CMakeFiles/${name}")
  endif()

  # The variable holds one file, and a hook of the user's comes first.
  if(DEFINED CACHE{${variable}} AND NOT ${variable} STREQUAL hook)
    return()
  endif()
  foreach(file "${CMAKE_SOURCE_DIR}/CMakeLists.txt" "${CMAKE_TOOLCHAIN_FILE}" "$ENV{CMAKE_TOOLCHAIN_FILE}")
    if(EXISTS "${file}" AND NOT DEFINED CACHE{${variable}})
      file(STRINGS "${file}" mentions REGEX "${variable}")
      if(mentions)
        return()
      endif()
    endif()
  endforeach()

  configure_file("${CMAKE_CURRENT_LIST_DIR}/${source}" "${hook}" COPYONLY)
  set(${variable} "${hook}" CACHE INTERNAL "")
  # A folder keeps its compiler, so it keeps that compiler's prefix too.
  if(NOT DEFINED CACHE{_nvcc_shim_prefix})
    set(_nvcc_shim_prefix "$ENV{CUDA_HOME}" CACHE INTERNAL "")
  endif()
endfunction()

if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.19 AND EXISTS "${CMAKE_SOURCE_DIR}")
  _nvcc_shim_install_hook(CMAKE_PROJECT_INCLUDE project_hook.cmake nvcc-shim.cmake)
  if(_nvcc_shim_replaces_nvcc)
    _nvcc_shim_install_hook(CMAKE_PROJECT_INCLUDE_BEFORE missing_nvcc.cmake nvcc-shim-compiler.cmake)
  endif()
endif()
