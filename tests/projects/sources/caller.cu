extern __device__ int helper(int);

__global__ void caller(int *out) { *out = helper(1); }

int main() { caller<<<1, 1>>>(nullptr); }
