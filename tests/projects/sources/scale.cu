#include <cuda_runtime.h>

__global__ void scale(float *values, float factor) { values[threadIdx.x] *= factor; }

// Calls cudart in a way that needs no GPU.
extern "C" const char *scale_status(void) { return cudaGetErrorName(cudaSuccess); }
