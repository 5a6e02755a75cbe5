/* Stands where Microsoft's cl.exe would, and under the name vswhere.exe where that would. It answers nvcc's probe,
 * prints how it was started, and fails in MSVC's words for the few faults that it knows. It compiles nothing. */
#include <stdio.h>
#include <string.h>
#include <windows.h>

static int is_on_include_path(const char *header) {
  return getenv("INCLUDE") && SearchPathA(getenv("INCLUDE"), header, NULL, 0, NULL, NULL);
}

/* The shim names the missing headers in one of its own, which cl.exe gets by -FI. */
static int is_forced(const char *header, const char *command) {
  char path[MAX_PATH], content[4096] = "";
  for (const char *option = command; (option = strstr(option, "-FI")); option++) {
    FILE *file = sscanf(option + 3 + strspn(option + 3, " \""), "%259[^\" ]", path) == 1 ? fopen(path, "r") : NULL;
    if (file && fread(content, 1, sizeof content - 1, file) && strstr(content, header)) return 1;
  }
  return 0;
}

static int check(const char *name, const char *command) {
  char line[256], header[128];
  FILE *source = fopen(name, "r");
  while (source && fgets(line, sizeof line, source)) {
    if (strstr(line, "<thrust/")) {
      if (strstr(command, "std:c++17")) continue;
      return printf("cpp_dialect.h(78): fatal error C1189: #error:  Thrust requires at least C++17.\n");
    }
    if (sscanf(line, "#include <%127[^>]", header) == 1 && !is_on_include_path(header))
      return printf("%s(1): fatal error C1083: Cannot open include file: '%s': No such file or directory\n", name, header);
    if (strstr(line, "FLT_MAX") && !is_forced("cfloat", command))
      return printf("%s(2): error C2065: 'FLT_MAX': undeclared identifier\n", name);
    if (strstr(line, "cudaThreadSynchronize") && !strstr(command, "cudaThreadSynchronize="))
      return printf("%s(3): error C3861: 'cudaThreadSynchronize': identifier not found\n", name);
  }
  return 0;
}

/* nvcc passes most options in a response file, which may be in UTF-16. */
static void add_argument(const char *argument, char *command) {
  FILE *file = argument[0] == '@' ? fopen(argument + 1, "rb") : NULL;
  char *end = command + strlen(command);
  if (!file) end += sprintf(end, "%s", argument);
  for (int byte; file && (byte = getc(file)) != EOF;)
    if (byte > 0 && byte < 128) *end++ = byte;
  *end = ' ';
}

int main(int argc, char **argv) {
  char self[MAX_PATH];
  GetModuleFileNameA(NULL, self, sizeof self);
  if (strstr(self, "vswhere")) {
    puts("installationName: VisualStudio/17.14.0\ninstallationPath: C:\\VS 17\ninstallationVersion: 17.14.0");
    return 0;
  }
  if (argc == 3 && !strcmp(argv[1], "-E")) {
    int minor = atoi(strstr(self, "\\14.") + 4);
    printf("__NV_CPLUSPLUS 199711L\n__NV_X86_64__\n__NV_MSC_VER 19%d\n__NV_MSVC_LANG 201402L\n", minor);
    printf("__NV_MSC_FULL_VER 19%d00000\n", minor);
    return 0;
  }
  static char command[1 << 15], words[1 << 15];
  for (int index = 1; index < argc; index++) add_argument(argv[index], command);
  fprintf(stderr, "mock %s: %s\n", self, command);
  for (char *word = strtok(strcpy(words, command), " \"\r\n"); word; word = strtok(NULL, " \"\r\n"))
    if (strstr(word, ".cpp") && check(word, command)) return 2;
  return 0;
}
