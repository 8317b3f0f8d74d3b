#include "dataplane/helpers.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

#include "common/backtrace.h"
#include "common/memory.h"
#include "dataplane/job_stack.h"

struct helpers {
    struct job_stack submitted;
    sem_t tickets; /* one for each job, and one for each thread to stop */

    pthread_mutex_t lock; /* among the helpers alone */
    struct job *queue;

    int thread_count;
    pthread_t threads[];
};

/* NULL when it is time to stop. */
static struct job *next_job(struct helpers *helpers)
{
    while (sem_wait(&helpers->tickets) < 0)
        continue;
    pthread_mutex_lock(&helpers->lock);
    struct job *job = helpers->queue ? helpers->queue : job_stack_take(&helpers->submitted);
    helpers->queue = job ? job->next : NULL;
    pthread_mutex_unlock(&helpers->lock);
    return job;
}

static void *help(void *helpers)
{
    backtrace_cover_thread();
    for (struct job *job; (job = next_job(helpers));) {
        struct mailbox *home = job->done ? job->home : NULL;
        job->run(job);
        if (home)
            mailbox_return_job(home, job);
    }
    return NULL;
}

struct helpers *helpers_start(const char *name, int thread_count)
{
    struct helpers *helpers = memory_isolated(sizeof *helpers + thread_count * sizeof(pthread_t));
    sem_init(&helpers->tickets, 0, 0);
    pthread_mutex_init(&helpers->lock, NULL);
    helpers->thread_count = thread_count;

    char thread_name[16];
    snprintf(thread_name, sizeof thread_name, "helper-%s", name);
    for (int i = 0; i < thread_count; i++) {
        require(pthread_create(&helpers->threads[i], NULL, help, helpers) == 0);
        pthread_setname_np(helpers->threads[i], thread_name);
    }
    return helpers;
}

void helpers_stop(struct helpers *helpers)
{
    for (int i = 0; i < helpers->thread_count; i++)
        sem_post(&helpers->tickets);
    for (int i = 0; i < helpers->thread_count; i++)
        pthread_join(helpers->threads[i], NULL);
    pthread_mutex_destroy(&helpers->lock);
    sem_destroy(&helpers->tickets);
    free(helpers);
}

static void submit(struct executor *executor, struct job *job)
{
    struct helper_lane *lane = container_of(executor, struct helper_lane, executor);
    job->home = lane->home;
    job_stack_push(&lane->pool->submitted, job);
    sem_post(&lane->pool->tickets);
}

void helper_lane_init(struct helper_lane *lane, struct helpers *pool, struct mailbox *home)
{
    *lane = (struct helper_lane){.executor.submit = submit, .pool = pool, .home = home};
}
