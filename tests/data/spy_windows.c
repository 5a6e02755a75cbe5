/* Stands where nvcc.exe would, and prints how it was started. It hands the probes to a real one.
 * With SPY=drive it is the caller instead: it starts SPY_LINE as it stands, and reports the exit code. */
#include <stdio.h>
#include <string.h>
#include <windows.h>

static void print_utf8(const wchar_t *text) {
  static char bytes[1 << 17];
  WideCharToMultiByte(CP_UTF8, 0, text, -1, bytes, sizeof bytes, NULL, NULL);
  puts(bytes);
  fflush(stdout);
}

static int is_set_to(const char *name, const char *value) { return getenv(name) && !strcmp(getenv(name), value); }

static PROCESS_INFORMATION start(wchar_t *line) {
  STARTUPINFOW startup = {.cb = sizeof startup};
  PROCESS_INFORMATION process;
  if (!CreateProcessW(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &process)) exit(printf("cannot start\n"));
  return process;
}

static DWORD wait_for(HANDLE process) {
  DWORD code = 0;
  if (WaitForSingleObject(process, 30000) != WAIT_OBJECT_0) exit(printf("still running\n"));
  GetExitCodeProcess(process, &code);
  return code;
}

/* The compiler that waits writes its process id here. */
static HANDLE waiting_compiler(void) {
  unsigned long id = 0;
  for (int tries = 0; tries < 300 && !id; tries++, Sleep(100)) {
    FILE *file = fopen("waiting", "r");
    if (file) fscanf(file, "%lu", &id), fclose(file);
  }
  return OpenProcess(SYNCHRONIZE | PROCESS_QUERY_INFORMATION, FALSE, id);
}

static BOOL WINAPI stay(DWORD event) { return event == CTRL_C_EVENT; }

static BOOL WINAPI leave_slowly(DWORD event) {
  Sleep(500);
  ExitProcess(40 + event);
}

static int drive(void) {
  static wchar_t line[1 << 16];
  GetEnvironmentVariableW(L"SPY_LINE", line, 1 << 16);
  SetEnvironmentVariableW(L"SPY_LINE", NULL);
  SetEnvironmentVariableA("SPY", getenv("SPY_THEN") ? "wait" : NULL);
  if (is_set_to("SPY_THEN", "interrupt")) {
    FreeConsole();
    AllocConsole();
    SetConsoleCtrlHandler(NULL, FALSE);
    SetConsoleCtrlHandler(stay, TRUE);
  }
  HANDLE shim = start(line).hProcess, compiler = getenv("SPY_THEN") ? waiting_compiler() : NULL;
  if (is_set_to("SPY_THEN", "kill")) TerminateProcess(shim, 9);
  if (is_set_to("SPY_THEN", "interrupt")) GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0);
  DWORD code = wait_for(shim);
  if (getenv("SPY_THEN")) wait_for(compiler);
  FILE *result = fopen("exit-code", "w");
  fprintf(result, "%lx", code);
  return fclose(result);
}

int main(int argc, char **argv) {
  if (is_set_to("SPY", "drive")) return drive();
  if (argc == 2 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "--version"))) {
    wchar_t line[4096];
    swprintf(line, 4096, L"\"%ls\" %hs", _wgetenv(L"SPY_REAL"), argv[1]);
    return wait_for(start(line).hProcess);
  }
  if (is_set_to("SPY", "wait")) {
    SetConsoleCtrlHandler(leave_slowly, TRUE);
    FILE *file = fopen("waiting", "w");
    fprintf(file, "%lu", GetCurrentProcessId());
    fclose(file);
    Sleep(120000);
  }
  print_utf8(GetCommandLineW());
  return getenv("SPY_EXIT") ? (int)strtoul(getenv("SPY_EXIT"), NULL, 16) : 0;
}
