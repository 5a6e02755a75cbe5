// AT_DISPATCH hands its first argument to ::detail::scalar_type, which took `tensor.type()` until PyTorch 2.6.
// This overload is a template so that it can come before PyTorch's headers without including them.
#pragma once
#ifdef __cplusplus

namespace detail {
template <class Type>
inline auto scalar_type(const Type &type) -> decltype(type.scalarType()) {
  return type.scalarType();
}
} // namespace detail

#endif
