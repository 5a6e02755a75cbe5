// Prints what a kernel computed, and which image it came from; or the error of its launch.
#include <cstdio>

#ifdef SEPARATE
// In on_gpu_part.cu.
extern __device__ int square(int value);
#else
__device__ int square(int value) { return value * value; }
#endif

__global__ void squares(int *out) {
  out[threadIdx.x] = square(threadIdx.x);
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  out[32] = 1;
#else
  out[32] = 0;
#endif
}

int main() {
  int host[33] = {}, *device = nullptr, sum = 0;
  cudaMalloc(&device, sizeof host);
  squares<<<1, 32>>>(device);
  cudaError_t error = cudaGetLastError();
  if (error == cudaSuccess) error = cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
  if (error != cudaSuccess) return printf("%s\n", cudaGetErrorString(error)), 1;
  for (int index = 0; index < 32; index++) sum += host[index];
  printf("sum %d, %s\n", sum, host[32] ? "sm_90a" : "portable");
}
