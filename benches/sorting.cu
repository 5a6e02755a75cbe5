// A source that, like most slow ones, spends its time on instances of templates. TYPES is 1 to 3.
#include <cub/cub.cuh>

template <typename Key>
void sort_and_sum(void *scratch, size_t &size, const Key *keys, Key *sorted, const int *values, int *moved, int count) {
  cub::DeviceRadixSort::SortPairs(scratch, size, keys, sorted, values, moved, count);
  cub::DeviceScan::InclusiveSum(scratch, size, keys, sorted, count);
  cub::DeviceReduce::Sum(scratch, size, keys, sorted, count);
  cub::DeviceSelect::Unique(scratch, size, keys, sorted, moved, count);
}

#define FOR_KEY(Key) template void sort_and_sum(void *, size_t &, const Key *, Key *, const int *, int *, int)

FOR_KEY(int);
#if TYPES > 1
FOR_KEY(float);
#endif
#if TYPES > 2
FOR_KEY(double);
#endif
