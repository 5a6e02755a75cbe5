/* A libcuda.so.1 for machines without a GPU. The real cuda.h checks each signature.
 *
 *   MOCK_GPUS     compute capabilities, such as "86 120"
 *   MOCK_VERSION  the driver's CUDA version, such as 12040
 *   MOCK_FAULT    slow, hang, crash, error or noise
 *   MOCK_CALLS    a file that gains a line for each cuInit
 */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *setting(const char *name, const char *fallback) { return getenv(name) ? getenv(name) : fallback; }

static int capability(int index) {
  char *rest = (char *)setting("MOCK_GPUS", "");
  long number = 0;
  while (index-- >= 0) number = strtol(rest, &rest, 10);
  return (int)number;
}

CUresult CUDAAPI cuInit(unsigned int flags) {
  const char *fault = setting("MOCK_FAULT", "");
  FILE *calls = fopen(setting("MOCK_CALLS", "/dev/null"), "a");
  fprintf(calls, "cuInit(%u)\n", flags);
  fclose(calls);
  if (!strcmp(fault, "hang")) sleep(600);
  if (!strcmp(fault, "slow")) usleep(6500000);
  if (!strcmp(fault, "crash")) abort();
  if (!strcmp(fault, "error")) return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
  if (!strcmp(fault, "noise")) fputs("a library's unfinished line", stdout), fflush(stdout);
  return capability(0) ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult CUDAAPI cuDriverGetVersion(int *version) {
  *version = atoi(setting("MOCK_VERSION", "13050"));
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuDeviceGetCount(int *count) {
  for (*count = 0; capability(*count);) ++*count;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuDeviceGet(CUdevice *device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuDeviceGetName(char *name, int length, CUdevice device) {
  snprintf(name, length, "Mock %d", capability(device));
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) *value = capability(device) / 10;
  else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) *value = capability(device) % 10;
  else return CUDA_ERROR_INVALID_VALUE;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuGetErrorName(CUresult error, const char **name) {
  *name = error ? "CUDA_ERROR_UNKNOWN" : "CUDA_SUCCESS";
  return CUDA_SUCCESS;
}
