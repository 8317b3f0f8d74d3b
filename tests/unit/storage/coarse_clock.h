/* Replaces the coarse clock in the test program that includes it. */
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"

static time_t coarse_seconds = 1000;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): as in disk_spy.c. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    if (clock != CLOCK_MONOTONIC_COARSE)
        return (int)syscall(SYS_clock_gettime, clock, now);
    *now = (struct timespec){.tv_sec = coarse_seconds};
    return 0;
}
