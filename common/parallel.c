#include "common/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/backtrace.h"

enum { MOST_THREADS = 8 };

struct work {
    parallel_step step;
    void *context;
    int count;
    atomic_int next_item;
    atomic_bool failed;
    struct error *error;
};

static void *take_steps(void *argument)
{
    struct work *work = argument;
    struct error error;
    backtrace_cover_thread();
    for (int item; (item = work->next_item++) < work->count;)
        if (work->step(work->context, item, &error) < 0 && !atomic_exchange(&work->failed, true))
            *work->error = error;
    return NULL;
}

int parallel_for(int count, parallel_step step, void *context, struct error *error)
{
    struct work work = {.step = step, .context = context, .count = count, .error = error};
    pthread_t others[MOST_THREADS - 1];
    int started = 0;
    while (started < least(count, MOST_THREADS) - 1 &&
           pthread_create(&others[started], NULL, take_steps, &work) == 0)
        started++;
    take_steps(&work);
    while (started > 0)
        pthread_join(others[--started], NULL);
    return work.failed ? -1 : 0;
}
