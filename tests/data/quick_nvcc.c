/* Stands where a toolkit's nvcc does, and starts quick_nvcc.sh. The shim would take a script there for a wrapper. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
  char *start[] = {"bash", SCRIPT, REAL_NVCC, STORE};
  char **command = calloc(4 + argc, sizeof *command);
  memcpy(command, start, sizeof start);
  memcpy(command + 4, argv + 1, (argc - 1) * sizeof *argv);
  return execv("/bin/bash", command);
}
