/* Runs the exported models that models.h lists, on inputs from stdin. Outputs go to stdout. */
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef struct {
  void (*reset)(void *);
  int (*run)(void *);
  void *(*input)(void *, int);
  const void *(*output)(const void *, int);
  size_t arena_size, inputs, outputs;
  const size_t *sizes; /* Of the inputs, and then of the outputs. */
  int calls;
} Model;

#include "models.h"

enum { GUARD = 1 << 16 };

/* Full of noise, and between two pages that may not be touched. */
static char *new_arena(size_t size, int at_end) {
  size_t rounded = (size + GUARD - 1) / GUARD * GUARD;
  char *start = mmap(0, rounded + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED || mprotect(start += GUARD, rounded, PROT_READ | PROT_WRITE)) abort();
  for (size_t at = 0; at < rounded; at++) start[at] = (char)(at_end ? 255 : at * 2654435761u >> 13);
  return at_end ? start + rounded - size : start;
}

int main(void) {
  for (size_t number = 0; number < sizeof models / sizeof *models; number++) {
    const Model *m = &models[number];
    char *arenas[] = {new_arena(m->arena_size, 0), new_arena(m->arena_size, 1)};
    m->reset(arenas[0]);
    m->reset(arenas[1]);
    for (int call = 0; call < m->calls; call++) {
      for (size_t i = 0; i < m->inputs; i++) {
        if (fread(m->input(arenas[0], i), 1, m->sizes[i], stdin) != m->sizes[i]) return 2;
        memcpy(m->input(arenas[1], i), m->input(arenas[0], i), m->sizes[i]);
      }
      int status = m->run(arenas[0]);
      if (m->run(arenas[1]) != status) return 3;
      fwrite(&status, sizeof status, 1, stdout);
      for (size_t i = 0; i < m->outputs && !status; i++) {
        size_t size = m->sizes[m->inputs + i];
        if (memcmp(m->output(arenas[0], i), m->output(arenas[1], i), size)) {
          fprintf(stderr, "model %zu depends on what its arena held before\n", number);
          return 4;
        }
        fwrite(m->output(arenas[0], i), 1, size, stdout);
      }
    }
    if (m->input(arenas[0], m->inputs) || m->output(arenas[0], -1)) return 5;
  }
  return 0;
}
