/* The heap may be what is broken, so nothing here allocates, or takes the loader's lock. */
#include "common/backtrace.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#include "common/logger.h"

enum {
    MOST_FRAMES = 48,
    HANDLER_STACK_BYTES = 64 * KIB,
    THREAD_NAME_BYTES = 16,
    /* The log formats its times under a lock, which the crash may have left taken. */
    PATIENCE_SECONDS = 10,
};

struct trace {
    int count;
    char own_places[MOST_FRAMES * sizeof " 0x0123456789abcdef"];
};

static struct sigaction earlier_actions[NSIG];
static char program[PATH_MAX];

static void log_frame(struct trace *trace, uintptr_t address)
{
    struct dl_find_object found;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives numbers. */
    bool is_known = _dl_find_object((void *)address, &found) == 0;
    const char *file = is_known ? found.dlfo_link_map->l_name : "?";
    uintptr_t place = address - (is_known ? found.dlfo_link_map->l_addr : 0);
    log_error("  #%d %s 0x%" PRIxPTR, trace->count++, *file ? file : program, place);
    if (!*file)
        sprintf(strchr(trace->own_places, 0), " 0x%" PRIxPTR, place);
}

/* Begins at the frame that the signal interrupted. Of the others, it logs the call and not the
 * instruction after it, which may belong to another line. */
static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *context)
{
    struct trace *trace = context;
    int was_interrupted;
    uintptr_t address = _Unwind_GetIPInfo(frame, &was_interrupted);
    if (was_interrupted || (trace->count > 0 && address))
        log_frame(trace, was_interrupted ? address : address - 1);
    return trace->count < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void report(int number, const siginfo_t *info)
{
    char thread[THREAD_NAME_BYTES] = "";
    prctl(PR_GET_NAME, thread);
    log_error("Millrace " MILLRACE_VERSION " has crashed: SIG%s in thread %s", sigabbrev_np(number),
              thread);
    if (info->si_code > 0)
        log_error("the fault was at address 0x%" PRIxPTR, (uintptr_t)info->si_addr);
    struct trace trace = {};
    _Unwind_Backtrace(visit_frame, &trace);
    log_error("for names and lines, run: addr2line -fipe %s%s", program, trace.own_places);
}

static void handle_crash(int number, siginfo_t *info, [[maybe_unused]] void *context)
{
    static atomic_flag is_reporting = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_reporting))
        pause();
    alarm(PATIENCE_SECONDS);
    report(number, info);
    alarm(0);
    /* It arrives on return, so a core file shows the place of the crash. */
    sigaction(number, &earlier_actions[number], NULL);
    raise(number);
}

void backtrace_cover_thread(void)
{
    /* A thread's own variables lie at the end of its stack that does not overflow. */
    static thread_local char handler_stack[HANDLER_STACK_BYTES];
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && (present.ss_flags & SS_DISABLE))
        sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
}

void backtrace_on_crash(void)
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE};
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        strcpy(program, "millraced");
    tzset(); /* which the log would do on its first line, and allocates */
    backtrace_cover_thread();

    struct sigaction action = {.sa_sigaction = handle_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < count_of(signals); i++)
        sigaddset(&action.sa_mask, signals[i]);
    for (size_t i = 0; i < count_of(signals); i++)
        require(sigaction(signals[i], &action, &earlier_actions[signals[i]]) == 0);
}
