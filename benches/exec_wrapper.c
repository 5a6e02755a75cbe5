/* The least that a program in front of nvcc can do, and so the limit for the shim. */
#include <unistd.h>

int main(int argc, char **argv) {
  (void)argc;
  argv[0] = REAL_NVCC;
  return execv(REAL_NVCC, argv);
}
