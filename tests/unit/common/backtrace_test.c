/* Real faults, each in a process of its own. tests/system/test_crashes.py checks the names. */
#include "common/backtrace.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base.h"
#include "tests/unit/sandbox.h"

static void *write_to_a_closed_page(void *unused)
{
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    return unused;
}

static void *read_past_a_file(void *unused)
{
    (void)*(volatile char *)mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    return unused;
}

static void *break_an_invariant(void *nothing)
{
    require(nothing);
    return nothing;
}

/* Through a pointer, so that the compiler keeps the recursion. */
static void *(*volatile descend)(void *unused);

static void *overflow_the_stack(void *unused)
{
    volatile char ballast[KIB];
    ballast[0] = 0;
    descend = overflow_the_stack;
    descend(unused);
    ballast[1] = ballast[0];
    return unused;
}

static void *on_a_thread(void *fault)
{
    backtrace_cover_thread();
    pthread_setname_np(pthread_self(), "other");
    return ((void *(*)(void *))fault)(NULL);
}

[[noreturn]] static void crash(void *(*fault)(void *), int number, bool on_main_thread, int log)
{
    dup2(log, STDERR_FILENO);
    setrlimit(RLIMIT_CORE, &(struct rlimit){});
    setrlimit(RLIMIT_STACK, &(struct rlimit){MIB, MIB});
    signal(number, SIG_DFL); /* from cmocka or a sanitizer */
    backtrace_on_crash();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, MIB);
    pthread_t thread;
    if (on_main_thread)
        fault(NULL);
    else if (pthread_create(&thread, &attributes, on_a_thread, (void *)fault) == 0)
        pthread_join(thread, NULL);
    _exit(0);
}

static void expect_report(void *(*fault)(void *), int number, const char *text)
{
    for (int on_main_thread = 0; on_main_thread <= 1; on_main_thread++) {
        int log = memfd_create("log", 0), status;
        pid_t child = fork();
        if (child == 0)
            crash(fault, number, on_main_thread, log);
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == number);

        char lines[16 * KIB] = "";
        assert_true(pread(log, lines, sizeof lines - 1, 0) > 0);
        close(log);
        assert_contains(lines, text);
        assert_contains(lines, on_main_thread ? "in thread backtrace_test" : "in thread other");
        assert_contains(lines, "  #1 /");
        assert_contains(lines, "run: addr2line -fipe /");
    }
}

static void a_bad_access_is_reported([[maybe_unused]] void **state)
{
    expect_report(write_to_a_closed_page, SIGSEGV, "has crashed: SIGSEGV");
    expect_report(read_past_a_file, SIGBUS, "has crashed: SIGBUS");
}

static void a_broken_invariant_is_reported([[maybe_unused]] void **state)
{
    expect_report(break_an_invariant, SIGABRT, "broken invariant: nothing");
}

static void an_overflow_of_the_stack_is_reported([[maybe_unused]] void **state)
{
    expect_report(overflow_the_stack, SIGSEGV, "  #47 /");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_access_is_reported),
        cmocka_unit_test(a_broken_invariant_is_reported),
        cmocka_unit_test(an_overflow_of_the_stack_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
