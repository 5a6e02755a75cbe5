/* Runs commands in turn, and prints each one's median wall time in microseconds and its peak memory in KiB.
 * A small C program does this because a child's peak memory starts at its parent's.
 *
 *   [WARM_UP=ROUNDS] measure ROUNDS COMMAND... [:: COMMAND...]...
 */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#define MOST_COMMANDS 16

extern char **environ;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
  int rounds = atoi(argv[1]), count = 1, warm_up = getenv("WARM_UP") ? atoi(getenv("WARM_UP")) : 3;
  char **commands[MOST_COMMANDS] = {argv + 2};
  for (int index = 2; index < argc && count < MOST_COMMANDS; index++)
    if (!strcmp(argv[index], "::")) argv[index] = NULL, commands[count++] = argv + index + 1;

  posix_spawn_file_actions_t silence;
  posix_spawn_file_actions_init(&silence);
  for (int stream = 1; stream <= 2; stream++)
    posix_spawn_file_actions_addopen(&silence, stream, "/dev/null", O_WRONLY, 0);

  double *times = calloc((size_t)rounds * count, sizeof *times);
  long peaks[MOST_COMMANDS] = {0};
  for (int round = -warm_up; round < rounds; round++) {
    for (int which = 0; which < count; which++) {
      pid_t child;
      int status = 1;
      struct rusage usage;
      double start = now();
      if (!posix_spawn(&child, commands[which][0], &silence, NULL, commands[which], environ))
        wait4(child, &status, 0, &usage);
      if (status) return fprintf(stderr, "%s failed\n", commands[which][0]), 1;
      if (round < 0) continue;
      times[which * rounds + round] = now() - start;
      if (usage.ru_maxrss > peaks[which]) peaks[which] = usage.ru_maxrss;
    }
  }
  for (int which = 0; which < count; which++) {
    qsort(times + which * rounds, rounds, sizeof *times, ascending);
    printf("%.0f %ld\n", times[which * rounds + rounds / 2], peaks[which]);
  }
}
