// In CUDA 12 this header declared no function. The functions for texture objects come with the runtime.
#pragma once
#ifdef __CUDACC__
#include <cuda_runtime_api.h>
#endif
