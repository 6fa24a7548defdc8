// Keeps the C library busy, or with an argument the clock.
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

static volatile size_t sink;
static char text[6000];
static char copy[6000];

static int by_value(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

static void use_strings(unsigned round) {
  const size_t length = round % 16 == 0 ? round * 37 % 5000 : round * 7 % 150;
  memset(text, 'a' + round % 20, length);
  snprintf(text + length, 100, "%u, %s %x", round, "needle", round);
  memcpy(copy + round % 64, text, length + 40);
  memmove(copy + 3, copy, length);
  strcpy(copy, text);
  sink += strlen(copy) + strcmp(copy, text) + strncasecmp(copy, text, length) + memcmp(copy, text, length);
  sink += strchr(text, ',') - strrchr(text, 'e') + strcspn(text, ", ") + (strstr(text, "needle") != NULL);
  errno = 0;
  sink += strtoul(text + length, NULL, 10) + errno;
}

static void use_numbers(unsigned round) {
  const unsigned count = 8 + round % 24;
  int* numbers = malloc(count * sizeof *numbers);
  for (unsigned i = 0; i < count; ++i) numbers[i] = (round + i) * 2654435761u >> 20;
  qsort(numbers, count / 4, sizeof *numbers, by_value);
  sink += (size_t)floor(sqrt(numbers[0]) * 1.5 + exp(round % 7));
  free(numbers);
}

static void use_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  errno = now.tv_nsec & 1;
  if (errno) ++sink;
}

int main(int count, char** arguments) {
  (void)arguments;
  puts("ready");
  fflush(stdout);
  for (unsigned round = 0;; ++round) {
    if (count > 1) {
      use_clock();
    } else {
      use_strings(round);
      use_numbers(round);
    }
  }
}
