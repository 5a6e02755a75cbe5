// CUDA 12.4 lacks this member, and 12.8 has it.
#include <cuda.h>
unsigned share(CUlaunchAttributeValue *value) { return value->sharedMemCarveout; }
