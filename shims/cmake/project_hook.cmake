# nvcc-shim wrote this file, so that a plain `cmake --build` compiles and links as the folder was configured.
# Each command gets the search paths as variables. Options would be seen by the project, and refused by some compilers.

# What is compiled while CMake configures is a probe, and must get its true answer.
set(ENV{_NVCC_SHIM_PROBING} 1)

function(_nvcc_shim_keep_search_paths)
  set(search "${_nvcc_shim_prefix}/search")
  set(lines "export COMPILER_PATH=\"${search}/programs:${search}/programs/clang-\${COMPILER_PATH:+:$COMPILER_PATH}\"\n")
  set(rules RULE_LAUNCH_LINK)
  if(IS_DIRECTORY "${search}/headers")
    list(APPEND rules RULE_LAUNCH_COMPILE)
    set(names COMPILER_PATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH)
    set(headers "${search}/headers:${search}/headers/cccl")
    set(paths "${search}/compilers" "${headers}" "${headers}" "${search}/libraries:${search}/libraries/stubs")
    foreach(name path IN ZIP_LISTS names paths)
      string(APPEND lines "export ${name}=\"\${${name}:+$${name}:}${path}\"\n")
    endforeach()
  endif()

  # A build that runs under nvcc-shim has search paths of its own.
  set(script "${CMAKE_BINARY_DIR}/CMakeFiles/nvcc-shim.sh")
  file(WRITE "${script}" "if [ -z \"\${_NVCC_SHIM_UNDO-}\" ]; then\n${lines}fi\nexec \"$@\"\n")
  foreach(rule IN LISTS rules)
    get_property(own GLOBAL PROPERTY ${rule})
    # Our launcher can start the project's only if that is a plain command.
    if(NOT "${own}" MATCHES "[&|;=]")
      set_property(GLOBAL PROPERTY ${rule} "/bin/sh '${script}' ${own}")
    endif()
  endforeach()
endfunction()

# `-DCMAKE_CUDA_COMPILER=nvcc` leads to the shim in one run and to the real nvcc in another. CMake takes that for a new
# compiler and wipes every option, so the folder keeps the nvcc that it has where both are of one toolkit.
function(_nvcc_shim_keep_options)
  get_property(changes GLOBAL PROPERTY __CMAKE_DELETE_CACHE_CHANGE_VARS_)
  if("${changes}" MATCHES "^;?CMAKE_CUDA_COMPILER;nvcc$")
    find_program(_nvcc_shim_on_path nvcc NO_DEFAULT_PATH PATHS ENV PATH)
    foreach(nvcc IN ITEMS "${_nvcc_shim_on_path}" "${CMAKE_CUDA_COMPILER}")
      get_filename_component(folder "${nvcc}" DIRECTORY)
      get_filename_component(assembler "${folder}/ptxas" REALPATH)
      list(APPEND assemblers "${assembler}")
    endforeach()
    unset(_nvcc_shim_on_path CACHE)
    list(REMOVE_DUPLICATES assemblers)
    if("${assemblers}" STREQUAL "${assembler}")
      set_property(GLOBAL PROPERTY __CMAKE_DELETE_CACHE_CHANGE_VARS_ "")
      set(CMAKE_CUDA_COMPILER "${CMAKE_CUDA_COMPILER}" CACHE FILEPATH "CUDA compiler" FORCE)
    endif()
  endif()
endfunction()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _nvcc_shim_keep_options)

# The project sets its own launcher, such as ccache, before its end. CMake, make or the shell would read these
# characters of a path.
get_property(_nvcc_shim_is_deferred GLOBAL PROPERTY _nvcc_shim_is_deferred)
if(_nvcc_shim_prefix AND NOT _nvcc_shim_is_deferred AND NOT CMAKE_BINARY_DIR MATCHES "['$#;<>\\\\\n]")
  set_property(GLOBAL PROPERTY _nvcc_shim_is_deferred TRUE)
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _nvcc_shim_keep_search_paths)
endif()
