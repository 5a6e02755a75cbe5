// PyTorch 1.11 dropped TH. Its error macros are here, and Python sees a RuntimeError from each, as it did before.
// TH's tensors and BLAS have no exact successor, so code that uses them still fails.
#pragma once

// TH brought in these headers, and sources count on them. Without <math.h>, `abs(0.75)` would compile and give 0.
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <stdexcept>
#include <string>

namespace nvcc_shim {
// TH's messages are printf formats, which TORCH_CHECK would print unformatted.
[[noreturn]] inline void th_error(const std::string &start, const char *file, int line, const char *format, ...) {
  char message[2048];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  throw std::runtime_error(start + message + " at " + file + ":" + std::to_string(line));
}

inline std::string th_argument(int position) { return "invalid argument " + std::to_string(position) + ": "; }
} // namespace nvcc_shim

#define THError(...) ::nvcc_shim::th_error("", __FILE__, __LINE__, __VA_ARGS__)

#define THAssert(condition) ((condition) ? void() : THError("Assertion `%s' failed.", #condition))

#define THArgCheck(condition, position, ...) \
  ((condition) ? void() : ::nvcc_shim::th_error(::nvcc_shim::th_argument(position), __FILE__, __LINE__, __VA_ARGS__))
