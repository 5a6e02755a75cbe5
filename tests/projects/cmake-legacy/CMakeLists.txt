cmake_minimum_required(VERSION 3.18)
project(example LANGUAGES CXX)
find_package(CUDA REQUIRED)
find_package(CUDAToolkit REQUIRED)
message(STATUS "toolkit programs: ${CUDAToolkit_BIN_DIR}")

cuda_add_executable(program ../sources/main.cpp ../sources/scale.cu OPTIONS -gencode arch=compute_120,code=sm_120)
