/* Timers of one thread, in a binary heap. The caller brings the time, so tests can invent it. */
#pragma once

#include "common/base.h"
#include "common/clock.h"

/* Zeroed, with `expired` set, a timer is stopped and ready. */
struct timer {
    void (*expired)(struct timer *timer);
    uint64_t deadline_ns;
    uint32_t slot; /* in the heap, from 1; 0 when stopped */
};

/* Zeroed, it is empty and ready. */
struct timers {
    struct timer **heap;
    uint32_t count, capacity;
};

static inline bool timer_is_running(const struct timer *timer)
{
    return timer->slot != 0;
}

/* Starts the timer, or moves its deadline. */
void timer_start(struct timers *timers, struct timer *timer, uint64_t deadline_ns);

/* Harmless on a stopped timer. */
void timer_stop(struct timers *timers, struct timer *timer);

/* The earliest deadline, or NEVER_NS. */
uint64_t timers_next_ns(const struct timers *timers);

/* The timer that has it, if there is one. */
static inline struct timer *timers_first(const struct timers *timers)
{
    return timers->heap[1];
}

/* Stops and calls a bounded number of the timers that are due, earliest first. Returns how many. */
int timers_run(struct timers *timers, uint64_t now_ns);

void timers_release(struct timers *timers);
