# nvcc-shim wrote this file, so that a plain `cmake --build` compiles and links as the folder was configured.
# It sets options and not CMAKE_<LANG>_FLAGS, which projects replace, test for emptiness, or treat as a list.

# What is compiled while CMake configures is a probe, and must get its true answer.
set(ENV{_NVCC_SHIM_PROBING} 1)

function(_nvcc_shim_add_options search)
  set(headers "${search}/headers" "${search}/headers/cccl")
  set(libraries "${search}/libraries" "${search}/libraries/stubs")
  # Other compilers, such as nvc++, refuse these options. The C++ compiler is taken to be nvcc's host compiler.
  set(with_GNU "$<OR:$<CXX_COMPILER_ID:GNU>,$<STREQUAL:$<CXX_COMPILER_ID>,>>")
  set(with_Clang "$<CXX_COMPILER_ID:Clang>")
  foreach(id GNU Clang)
    set(links_${id} "$<OR:$<LINK_LANG_AND_ID:C,${id}>,$<LINK_LANG_AND_ID:CXX,${id}>,$<LINK_LANG_AND_ID:Fortran,${id}>,\
$<AND:$<LINK_LANGUAGE:CUDA>,${with_${id}}>>")
  endforeach()

  add_link_options("$<HOST_LINK:$<${links_GNU}:-B${search}/programs>>")
  add_link_options("$<HOST_LINK:$<${links_Clang}:-B${search}/programs/clang->>")
  foreach(folder IN LISTS libraries)
    if(IS_DIRECTORY "${folder}")
      # gcc looks for libraries in a folder of -B after the build's own -L. clang doesn't look there.
      add_link_options("$<HOST_LINK:$<${links_GNU}:-B${folder}>>" "$<HOST_LINK:$<${links_Clang}:-L${folder}>>")
    endif()
  endforeach()
  foreach(folder IN LISTS headers)
    if(IS_DIRECTORY "${folder}")
      add_compile_options(
        "$<$<OR:$<COMPILE_LANG_AND_ID:C,GNU,Clang>,$<COMPILE_LANG_AND_ID:CXX,GNU,Clang>>:-idirafter${folder}>"
        "$<$<AND:$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>,$<OR:${with_GNU},${with_Clang}>>:-Xcompiler=-idirafter${folder}>")
    endif()
  endforeach()
  if(IS_DIRECTORY "${search}/compilers")
    add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-B${search}/compilers>")
  endif()
endfunction()

# Each subfolder inherits the options of the top one.
if(_nvcc_shim_prefix AND NOT CMAKE_CROSSCOMPILING AND CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  _nvcc_shim_add_options("${_nvcc_shim_prefix}/search")
endif()
