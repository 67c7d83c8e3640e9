#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/support/report.h"
#include "cli/support/timing.h"
#include "cli/testing/cases.h"

enum { DEFAULT_TIMEOUT_SECONDS = 60 };

/* In memory that the child shares with its parent. */
typedef struct outcome {
    bool finished;
    verdict verdict;
    char message[4000];
} outcome;

static _Noreturn void be_child(const test_case *c, const settings *s, int timeout, outcome *out) {
    /* The child keeps its own time, so it ends even if the parent is killed. */
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm((unsigned)timeout);

    out->verdict = check_case(c->path, s);
    if (out->verdict != PASSED)
        snprintf(out->message, sizeof out->message, "%s", last_failure());
    out->finished = true;
    exit(EXIT_SUCCESS); /* not _exit, so that a leak checker runs */
}

static void judge(test_case *c, int status, int timeout, const outcome *out) {
    c->verdict = FAILED;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) {
        c->message = format("timed out after %d s", timeout);
    } else if (WIFSIGNALED(status)) {
        c->message = format("crashed: %s", strsignal(WTERMSIG(status)));
    } else if (WEXITSTATUS(status) != EXIT_SUCCESS || !out->finished) {
        c->message = format("crashed: exit status %d", WEXITSTATUS(status));
    } else {
        c->verdict = out->verdict;
        c->message = format("%s", out->message);
    }
}

bool run_case(test_case *c, const settings *s) {
    int timeout = s->timeout ? s->timeout : DEFAULT_TIMEOUT_SECONDS;
    outcome *out =
        mmap(NULL, sizeof *out, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (out == MAP_FAILED)
        return fail("cannot start %s: %s", c->name, strerror(errno));
    signal(SIGCHLD, SIG_DFL); /* if it was inherited as ignored, there is no status to wait for */
    fflush(NULL);             /* or the child would print what is buffered again */
    uint64_t start = now_ns();
    pid_t child = fork();
    if (child == 0)
        be_child(c, s, timeout, out);
    int status;
    bool ok = child > 0 && waitpid(child, &status, 0) == child;
    if (ok)
        judge(c, status, timeout, out);
    else
        set_failure("cannot run %s: %s", c->name, strerror(errno));
    c->seconds = (double)(now_ns() - start) / 1e9;
    munmap(out, sizeof *out);
    return ok;
}
