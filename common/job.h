/* A job: work that blocks or takes long, which a worker or the control thread hands to a helper. */
#pragma once

struct job {
    /* Runs on a helper. It touches only what the job owns, or what does not change meanwhile. */
    void (*run)(struct job *job);
    /* Runs afterwards on the executor's home thread. When NULL, `run` disposes of the job. */
    void (*done)(struct job *job);

    /* The executor's own. */
    struct job *next;
    void *home;
};

/* Where jobs go. They start in order, but may run side by side and end in any order. */
struct executor {
    /* Never blocks, fails or calls the job before it returns. Any thread may call it. */
    void (*submit)(struct executor *executor, struct job *job);
};

static inline void job_submit(struct executor *executor, struct job *job)
{
    executor->submit(executor, job);
}
