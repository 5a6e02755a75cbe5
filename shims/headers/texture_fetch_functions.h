// In CUDA 12 this header declared no function. The functions for texture objects come with the runtime.
#pragma once
#include <cuda_runtime_api.h>
