/* The memory that all requests in flight may hold together, and each one's share of it. */
#ifndef TARN_SERVER_SUPPORT_BUDGET_H
#define TARN_SERVER_SUPPORT_BUDGET_H

#include "server/support/problem.h"

typedef struct budget {
    size_t limit;
    _Atomic size_t used;
    _Atomic bool overdrawn;
} budget;

/* One thread uses it at a time. With a NULL budget, or for a NULL account, nothing is counted. */
typedef struct account {
    budget *budget;
    size_t held;
    /* Set once the work is done and only the answer is left. One account at a time then goes past
     * the limit, since refusing would free little and waste the run. */
    bool may_overdraw, overdraws;
} account;

/* Small accounts have an eighth of the limit in reserve, so that large ones cannot shut them out.
 */
bool account_take(account *a, size_t bytes, problem *why);
void account_return(account *a, size_t bytes);

#endif
