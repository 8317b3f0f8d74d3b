#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/eventfd.h>

#include <cmocka.h>

#include "common/memory.h"
#include "dataplane/helpers.h"

enum { THREADS = 4, LETTERS = 20000, PATIENCE_MS = 20000 };

struct office {
    int index;
    struct mailbox *mailbox;
    int next_number[THREADS]; /* from each sender */
    int received;
    int faults;
};

struct letter {
    struct message message;
    struct office *to;
    int from;
    int number;
};

static struct office offices[THREADS];
static struct mailbox *mailboxes[THREADS];

static int open_offices(void **)
{
    struct error error;
    int result = mailboxes_new(mailboxes, THREADS, &error);
    for (int i = 0; i < THREADS; i++)
        offices[i] = (struct office){.index = i, .mailbox = mailboxes[i]};
    return result;
}

static int close_offices(void **)
{
    mailboxes_free(mailboxes, THREADS);
    return 0;
}

static void read_letter(struct message *message)
{
    struct letter *letter = container_of(message, struct letter, message);
    letter->to->faults += letter->number != letter->to->next_number[letter->from]++;
    letter->to->received++;
    free(letter);
}

static void post(struct office *from, int to, int number)
{
    struct letter *letter = memory_new(struct letter);
    *letter = (struct letter){{.deliver = read_letter}, &offices[to], from->index, number};
    mailbox_send(from->mailbox, to, &letter->message);
}

/* A lost wake-up shows as a fault, when the sleep runs out. */
static void serve_until(struct office *office, int received)
{
    for (;;) {
        mailbox_flush(office->mailbox);
        mailbox_receive(office->mailbox);
        bool may_sleep = mailbox_may_sleep(office->mailbox);
        if (may_sleep && (office->received >= received || office->faults))
            break;
        struct pollfd wake = {.fd = mailbox_wake_fd(office->mailbox), .events = POLLIN};
        eventfd_t rings;
        if (!may_sleep)
            sched_yield();
        else if (poll(&wake, 1, PATIENCE_MS) != 1 || eventfd_read(wake.fd, &rings) < 0)
            office->faults++;
        mailbox_awake(office->mailbox);
    }
    mailbox_awake(office->mailbox);
}

static void *flood_the_others(void *argument)
{
    struct office *office = argument;
    for (int number = 0; number < LETTERS; number++)
        for (int to = 0; to < THREADS; to++)
            if (to != office->index)
                post(office, to, number);
    serve_until(office, LETTERS * (THREADS - 1));
    return NULL;
}

static void far_more_than_a_ring_holds_arrives_in_order(void **)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, flood_the_others, &offices[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(offices[i].faults, 0);
        assert_int_equal(offices[i].received, LETTERS * (THREADS - 1));
    }
}

static void *answer_each_letter(void *argument)
{
    struct office *office = argument;
    for (int number = 0; number < LETTERS; number++) {
        serve_until(office, number + 1);
        post(office, 0, number);
    }
    serve_until(office, LETTERS);
    return NULL;
}

static void a_sleeper_is_always_woken(void **)
{
    pthread_t thread;
    pthread_create(&thread, NULL, answer_each_letter, &offices[1]);
    for (int number = 0; number < LETTERS; number++) {
        post(&offices[0], 1, number);
        serve_until(&offices[0], number + 1);
    }
    pthread_join(thread, NULL);
    assert_int_equal(offices[0].faults + offices[1].faults, 0);
    assert_int_equal(offices[0].received, LETTERS);
}

struct errand {
    struct job job;
    pthread_t home;
    bool ran_elsewhere;
};

static void run_errand(struct job *job)
{
    struct errand *errand = container_of(job, struct errand, job);
    errand->ran_elsewhere = !pthread_equal(pthread_self(), errand->home);
}

static void end_errand(struct job *job)
{
    struct errand *errand = container_of(job, struct errand, job);
    offices[0].faults += !errand->ran_elsewhere || !pthread_equal(pthread_self(), errand->home);
    offices[0].received++;
    free(errand);
}

static void jobs_run_on_helpers_and_end_at_home(void **)
{
    struct helper_lane lane;
    helper_lane_init(&lane, helpers_start("test", 3), mailboxes[0]);
    for (int i = 0; i < LETTERS; i++) {
        struct errand *errand = memory_new(struct errand);
        *errand = (struct errand){{.run = run_errand, .done = end_errand}, pthread_self(), false};
        job_submit(&lane.executor, &errand->job);
    }
    serve_until(&offices[0], LETTERS);
    helpers_stop(lane.pool);
    assert_int_equal(offices[0].faults, 0);
    assert_int_equal(offices[0].received, LETTERS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(far_more_than_a_ring_holds_arrives_in_order, open_offices,
                                        close_offices),
        cmocka_unit_test_setup_teardown(a_sleeper_is_always_woken, open_offices, close_offices),
        cmocka_unit_test_setup_teardown(jobs_run_on_helpers_and_end_at_home, open_offices,
                                        close_offices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
