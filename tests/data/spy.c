/* Stands where nvcc would, and prints how it was started. It proves nothing about a rewrite. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern char **environ;

static void print_all(char **strings) {
  for (; *strings; strings++) fwrite(*strings, strlen(*strings) + 1, 1, stdout);
}

static void print_process(void) {
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  printf("pid %d\n", getpid());
  for (int number = 1; number < 32; number++) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN) printf("ignored %d\n", number);
    if (sigismember(&blocked, number)) printf("blocked %d\n", number);
  }
  for (int descriptor = 0; descriptor < 64; descriptor++)
    if (fcntl(descriptor, F_GETFD) != -1) printf("open %d\n", descriptor);
}

int main(int argc, char **argv) {
  if (argc == 2 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "--version"))) return execv(REAL_NVCC, argv);

  const char *task = getenv("SPY") ? getenv("SPY") : "arguments";
  if (!strcmp(task, "arguments")) print_all(argv);
  if (!strcmp(task, "environment")) print_all(environ);
  if (!strcmp(task, "process")) print_process();
  if (!strcmp(task, "signal")) raise(SIGTERM);
  if (!strcmp(task, "input"))
    for (int byte; (byte = getchar()) != EOF;) putchar(byte);
  return getenv("SPY_EXIT") ? atoi(getenv("SPY_EXIT")) : 0;
}
