/* One progress bar on stderr. It appears only on a terminal, and only once the work proves long. */
#ifndef TARN_CLI_SUPPORT_PROGRESS_H
#define TARN_CLI_SUPPORT_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>

/* `total` is 0 if it is not known. Returns whether a bar can appear at all. */
bool progress_start(const char *unit, size_t total);

/* Counts one more unit as done. */
void progress_advance(void);

/* Erases the bar, at the end or before other output. The next advance may draw it again. */
void progress_clear(void);

#endif
