// From CUDA 12.6 to 13.0, libcu++ and libstdc++ both offer a __to_address for this pointer.
#include <memory>
#include <cuda/std/utility>
#include <thrust/pair.h>

template <class T> struct Table {};
using Pairs = Table<thrust::pair<int, int>>;
std::shared_ptr<Pairs> kept;
void keep(std::unique_ptr<Pairs> pairs) { kept = std::move(pairs); }
