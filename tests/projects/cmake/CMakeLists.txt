cmake_minimum_required(VERSION 3.19)
project(example LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)
message(STATUS "toolkit programs: ${CUDAToolkit_BIN_DIR}")

add_executable(program ../sources/main.cpp ../sources/scale.cu)
target_link_libraries(program PRIVATE CUDA::cudart)

foreach(name separable optimised)
  add_executable(${name} ../sources/caller.cu ../sources/helper.cu)
  set_target_properties(${name} PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
endforeach()
set_target_properties(optimised PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)

set_target_properties(program separable optimised PROPERTIES CUDA_ARCHITECTURES "${ARCHITECTURES}")
