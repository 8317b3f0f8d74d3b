/* Jobs that any thread may add without a lock, and one thread at a time takes. Zeroed, it is empty.
 */
#pragma once

#include <stdatomic.h>

#include "common/base.h"
#include "common/job.h"

struct job_stack {
    _Atomic(struct job *) top;
};

static inline bool job_stack_is_empty(struct job_stack *stack)
{
    return !atomic_load_explicit(&stack->top, memory_order_relaxed);
}

static inline void job_stack_push(struct job_stack *stack, struct job *job)
{
    struct job *top = atomic_load_explicit(&stack->top, memory_order_relaxed);
    do
        job->next = top;
    while (!atomic_compare_exchange_weak(&stack->top, &top, job));
}

/* Takes them all, as a chain that starts with the oldest. */
static inline struct job *job_stack_take(struct job_stack *stack)
{
    if (job_stack_is_empty(stack))
        return NULL;
    struct job *oldest = NULL;
    for (struct job *job = atomic_exchange(&stack->top, NULL), *older; job; job = older) {
        older = job->next;
        job->next = oldest;
        oldest = job;
    }
    return oldest;
}
