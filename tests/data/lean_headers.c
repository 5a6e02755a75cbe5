/* Preloaded into the tests' programs, where it saves over half of nvcc's time on a source that needs no library.

   nvcc puts cuda_runtime.h before each source, and most of a small compile goes to the maths and the intrinsics in it.
   This starts gcc's cc1plus again with their include guards set, so no command of nvcc or the shim differs. */
#define _GNU_SOURCE
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define GUARD(name) "-D__" #name "__"
/* What nvcc makes of a source for the host compiler. */
#define HOSTS_HALF ".cudafe1.cpp"

static char *const GUARDS[] = {
    GUARD(MATH_FUNCTIONS_H), GUARD(DEVICE_FUNCTIONS_HPP), GUARD(DEVICE_DOUBLE_FUNCTIONS_H),
    GUARD(DEVICE_ATOMIC_FUNCTIONS_H), GUARD(SM_20_ATOMIC_FUNCTIONS_H), GUARD(SM_32_ATOMIC_FUNCTIONS_H),
    GUARD(SM_35_ATOMIC_FUNCTIONS_H), GUARD(SM_60_ATOMIC_FUNCTIONS_H), GUARD(SM_20_INTRINSICS_H),
    GUARD(SM_30_INTRINSICS_H), GUARD(SM_32_INTRINSICS_H), GUARD(SM_35_INTRINSICS_H), GUARD(SM_61_INTRINSICS_H),
    GUARD(SM_70_RT_H), GUARD(SM_80_RT_H), GUARD(SM_90_RT_H), GUARD(SM_100_RT_H), GUARD(SURFACE_FUNCTIONS_H),
    GUARD(SURFACE_INDIRECT_FUNCTIONS_H), GUARD(TEXTURE_FETCH_FUNCTIONS_H), GUARD(TEXTURE_INDIRECT_FUNCTIONS_H),
    /* The shim's test compile includes this, and uses nothing of it. */
    "-D_GLIBCXX_FUNCTIONAL",
    /* CUDA 11 writes calls of `exit`, and counts on the maths to declare it. */
    "-include", "stdlib.h"};

/* Those headers declare none of these. A source with any other word gets them all. */
static const char WORDS[] =
    " C __CUDACC__ __CUDA_ARCH__ __device__ __global__ bool char const defined else endif error extern float if ifdef"
    " ifndef include int main nullptr return void"
    " CUDART_VERSION cstdio cstdlib cuda_runtime d functional h printf threadIdx x"
    " caller f factor first from_host general helper is_recent k kernel launch launch_and_tell n on_gpu other out own p"
    " recent scale scale_status second shared tell_host value values ";

static int ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

/* Gives the next line, in a buffer that the next call reuses. */
static const char *next_line(FILE *file) {
  static char *line;
  static size_t size;
  return getline(&line, &size, file) < 0 ? NULL : line;
}

static int has_an_unknown_word(const char *line) {
  while (*line && strncmp(line, "//", 2)) {
    int length = 0;
    while (isalnum(line[length]) || line[length] == '_') length++;
    char word[length + 3];
    sprintf(word, " %.*s ", length, line);
    const int is_of_the_runtime = !strncmp(line, "cuda", 4) && isupper(line[4]);
    if (length && !isdigit(*line) && !is_of_the_runtime && !strstr(WORDS, word)) return 1;
    line += length ? length : 1;
  }
  return 0;
}

static int is_from_the_maths(const char *line) { return *line == '#' && strstr(line, "math_functions.h"); }

static int has_no_line(const char *path, int (*is_such)(const char *)) {
  FILE *file = fopen(path, "r");
  if (!file) return 0;
  const char *line;
  while ((line = next_line(file)) && !is_such(line)) continue;
  fclose(file);
  return !line;
}

/* Gives the source, unless the options need the whole headers. */
static const char *source_of(char **arguments) {
  const char *source = NULL;
  int has_runtime = 0;
  for (char **at = arguments + 1; *at; at++) {
    if (!strcmp(*at, GUARDS[0]) || strstr(*at, "__CUDACC_EXTENDED_LAMBDA__")) return NULL;
    /* Whether a compiler that nvcc refuses can be forced depends on these very headers. */
    if (strstr(*at, "__NV_NO_HOST_COMPILER_CHECK")) return NULL;
    if (!strcmp(at[-1], "-include")) {
      if (strcmp(*at, "cuda_runtime.h")) return NULL;
      has_runtime = 1;
    } else if (!source && (ends_with(*at, ".cu") || ends_with(*at, HOSTS_HALF))) {
      source = *at;
    }
  }
  return source && (has_runtime || ends_with(source, HOSTS_HALF)) ? source : NULL;
}

static void start_again(int count, char **arguments, char *const *more, size_t size) {
  char *longer[count + size / sizeof *more + 1];
  *(char **)mempcpy(mempcpy(longer, arguments, count * sizeof *longer), more, size) = NULL;
  execv(arguments[0], longer);
}

__attribute__((constructor)) static void start(int count, char **arguments) {
  const char *source = count && ends_with(arguments[0], "/cc1plus") ? source_of(arguments) : NULL;
  if (!source) return;
  if (ends_with(source, HOSTS_HALF)) {
    /* It includes the maths once more, so it must match the first pass. */
    if (has_no_line(source, is_from_the_maths)) start_again(count, arguments, GUARDS, sizeof *GUARDS);
  } else if (ends_with(source, "CMakeCUDACompilerId.cu") || ends_with(source, "CMakeCUDACompilerABI.cu") ||
             has_no_line(source, has_an_unknown_word)) {
    start_again(count, arguments, GUARDS, sizeof GUARDS);
  }
}
