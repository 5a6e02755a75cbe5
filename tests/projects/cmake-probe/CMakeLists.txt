cmake_minimum_required(VERSION 3.19)
project(example LANGUAGES CUDA)
include(CheckCompilerFlag)

check_compiler_flag(CUDA -gencode=arch=compute_90,code=sm_90 HAS_90)
check_compiler_flag(CUDA -gencode=arch=compute_120,code=sm_120 HAS_120)
message(STATUS "90=[${HAS_90}] 120=[${HAS_120}]")
