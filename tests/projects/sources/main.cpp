#include <cstdio>
#include <cuda_runtime.h>

extern "C" const char *scale_status(void);

int main() { std::printf("%s %s\n", scale_status(), cudaGetErrorName(cudaErrorInvalidValue)); }
