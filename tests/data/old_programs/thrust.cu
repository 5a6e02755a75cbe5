// Prints what Thrust's algorithms make of the function objects that CUDA 13 dropped.
#include <cstdio>
#include <thrust/execution_policy.h>
#include <thrust/functional.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/reduce.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>
#include <typeinfo>

struct Truncating : thrust::unary_function<int, int> {
  __host__ __device__ double operator()(int value) const { return value * 0.5; }
};
struct PassingOn : thrust::unary_function<double, double> {
  __host__ __device__ const double &operator()(const double &value) const { return value; }
};
struct Writable : thrust::unary_function<int, int &> {
  int *all;
  __host__ __device__ int &operator()(int index) const { return all[index]; }
};
struct Plain {
  __host__ __device__ double operator()(int value) const { return value * 0.5; }
};

template <class Iterator, class Function> void show(Iterator first, Function function) {
  auto values = thrust::make_transform_iterator(first, function);
  using Yielded = typename decltype(values)::reference;
  printf("%s %g\n", typeid(void (*)(Yielded)).name(), thrust::reduce(thrust::host, values, values + 4, 0.0));
}

__global__ void kernel(double *out) {
  *out = *thrust::make_transform_iterator(thrust::make_counting_iterator(1), thrust::identity<double>());
}

int main(int count, char **) {
  int whole[] = {count, 2, 3, 4};
  double real[] = {count + 0.5, 2.5, 3.5, 4.5}, copies[4];
  show(whole, thrust::identity<double>()), show(whole, thrust::identity<int>()), show(real, thrust::identity<int>());
  show(thrust::make_counting_iterator(count), thrust::identity<int>());
  show(whole, Truncating()), show(whole, PassingOn()), show(whole, Plain());
  show(whole, thrust::placeholders::_1 * 2);

  Writable writable;
  writable.all = whole;
  thrust::make_transform_iterator(thrust::make_counting_iterator(0), writable)[1] = 7;
  thrust::transform(thrust::host, whole, whole + 4, copies, thrust::identity<double>());
  printf("%g %g\n", copies[0], copies[1]);
  printf("%g\n", thrust::transform_reduce(thrust::host, real, real + 4, thrust::identity<int>(), 0.0, thrust::plus<>()));
  printf("%d %d\n", &thrust::identity<int>()(whole[0]) == whole, &thrust::identity<int &>()(whole[0]) == whole);
}
