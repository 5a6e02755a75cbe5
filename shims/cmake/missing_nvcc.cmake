# nvcc-shim wrote this file, since the project sets CMAKE_CUDA_COMPILER to an nvcc that doesn't exist.
# The project may do that before or after project(), so each use of the variable is watched.

function(_nvcc_shim_replace_missing_nvcc)
  # CMake wipes the cache where that differs from the variable.
  foreach(nvcc "${CMAKE_CUDA_COMPILER}" "$CACHE{CMAKE_CUDA_COMPILER}")
    if(nvcc MATCHES "^/.*/nvcc$" AND NOT EXISTS "${nvcc}")
      set(CMAKE_CUDA_COMPILER "${_nvcc_shim_prefix}/bin/nvcc" CACHE FILEPATH "CUDA compiler" FORCE)
      set(CMAKE_CUDA_COMPILER "${_nvcc_shim_prefix}/bin/nvcc" PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

get_property(_nvcc_shim_is_watching GLOBAL PROPERTY _nvcc_shim_is_watching)
if(NOT _nvcc_shim_is_watching)
  set_property(GLOBAL PROPERTY _nvcc_shim_is_watching TRUE)
  variable_watch(CMAKE_CUDA_COMPILER _nvcc_shim_replace_missing_nvcc)
endif()
