#include "cli/support/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/support/timing.h"

enum { BAR_WIDTH = 24, FIRST_DRAW_NS = 300000000, REDRAW_NS = 100000000 };

static struct {
    const char *unit;
    size_t done, total;
    uint64_t start, next_draw;
    bool enabled, visible;
} bar;

bool progress_start(const char *unit, size_t total) {
    const char *terminal = getenv("TERM");
    bar.enabled = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    bar.unit = unit;
    bar.done = 0;
    bar.total = total;
    bar.start = now_ns();
    bar.next_draw = bar.start + FIRST_DRAW_NS;
    return bar.enabled;
}

static void draw(double seconds) {
    if (bar.total == 0) {
        fprintf(stderr, "\r%zu %s, %.0f s\033[K", bar.done, bar.unit, seconds);
        return;
    }
    double fraction = (double)bar.done / (double)bar.total;
    char cells[BAR_WIDTH + 1] = {0};
    for (int i = 0; i < BAR_WIDTH; i++)
        cells[i] = i < fraction * BAR_WIDTH ? '#' : '-';
    fprintf(stderr, "\r[%s] %zu/%zu %s, %.0f s left\033[K", cells, bar.done, bar.total, bar.unit,
            seconds / fraction - seconds);
}

void progress_advance(void) {
    if (!bar.enabled)
        return;
    bar.done++;
    uint64_t now = now_ns();
    if (now < bar.next_draw)
        return;
    bar.next_draw = now + REDRAW_NS;
    bar.visible = true;
    draw((double)(now - bar.start) / 1e9);
}

void progress_clear(void) {
    if (bar.visible)
        fputs("\r\033[K", stderr);
    bar.visible = false;
}
