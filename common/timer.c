#include "common/timer.h"

#include "common/memory.h"

enum { FIRST_CAPACITY = 64, MOST_IN_A_RUN = 256 };

static void place(struct timers *timers, struct timer *timer, uint32_t slot)
{
    timers->heap[slot] = timer;
    timer->slot = slot;
}

/* Puts `timer` where it belongs, starting from the vacant `slot`. */
static void settle(struct timers *timers, struct timer *timer, uint32_t slot)
{
    struct timer **heap = timers->heap;
    for (; slot > 1 && heap[slot / 2]->deadline_ns > timer->deadline_ns; slot /= 2)
        place(timers, heap[slot / 2], slot);
    for (uint32_t child; (child = 2 * slot) <= timers->count; slot = child) {
        if (child < timers->count && heap[child + 1]->deadline_ns < heap[child]->deadline_ns)
            child++;
        if (heap[child]->deadline_ns >= timer->deadline_ns)
            break;
        place(timers, heap[child], slot);
    }
    place(timers, timer, slot);
}

void timer_start(struct timers *timers, struct timer *timer, uint64_t deadline_ns)
{
    timer->deadline_ns = deadline_ns;
    if (!timer_is_running(timer)) {
        timer->slot = ++timers->count;
        if (timers->count >= timers->capacity) {
            timers->capacity = timers->capacity ? 2 * timers->capacity : FIRST_CAPACITY;
            timers->heap = memory_resize(timers->heap, timers->capacity, sizeof(struct timer *));
        }
    }
    settle(timers, timer, timer->slot);
}

void timer_stop(struct timers *timers, struct timer *timer)
{
    if (!timer_is_running(timer))
        return;
    struct timer *last = timers->heap[timers->count--];
    if (last != timer)
        settle(timers, last, timer->slot);
    timer->slot = 0;
}

uint64_t timers_next_ns(const struct timers *timers)
{
    return timers->count ? timers->heap[1]->deadline_ns : NEVER_NS;
}

int timers_run(struct timers *timers, uint64_t now_ns)
{
    int count = 0;
    for (; count < MOST_IN_A_RUN && timers_next_ns(timers) <= now_ns; count++) {
        struct timer *timer = timers->heap[1];
        timer_stop(timers, timer);
        timer->expired(timer);
    }
    return count;
}

void timers_release(struct timers *timers)
{
    free(timers->heap);
    *timers = (struct timers){};
}
