// This overload needs sm_60, and CUDA 12 compiles for sm_52 unless it is told otherwise.
__global__ void add(double *sum) { atomicAdd(sum, 1.0); }
