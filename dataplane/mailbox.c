#include "dataplane/mailbox.h"

#include <rte_ring.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/memory.h"
#include "dataplane/job_stack.h"

enum { RING_SLOTS = 1024, BURST = 256 };

/* A mailbox's side of its link with one other. */
struct peer {
    struct mailbox *mailbox;
    struct rte_ring *incoming;
    struct rte_ring *outgoing;
    struct message *first_unsent;
    struct message *last_unsent;
};

struct mailbox {
    /* What other threads touch. */
    atomic_bool sleeping;
    int wake_fd;
    struct job_stack finished_jobs;

    alignas(CACHE_LINE) size_t unsent;
    int peer_count;
    struct peer peers[]; /* by index; the mailbox's own is unused */
};

/* With the fence in mailbox_may_sleep: either the sleeper sees the work, or we see the sleeper. */
static void wake(struct mailbox *mailbox)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (atomic_load_explicit(&mailbox->sleeping, memory_order_relaxed) &&
        atomic_exchange(&mailbox->sleeping, false))
        eventfd_write(mailbox->wake_fd, 1);
}

void mailbox_send(struct mailbox *mailbox, int to, struct message *message)
{
    struct peer *peer = &mailbox->peers[to];
    require(peer->outgoing);
    message->next = NULL;
    if (peer->first_unsent)
        peer->last_unsent->next = message;
    else
        peer->first_unsent = message;
    peer->last_unsent = message;
    mailbox->unsent++;
}

/* An empty burst reads the far side's index with acquire order, which rte_ring_count does not. */
static unsigned ring_room(struct rte_ring *ring)
{
    void *none = NULL;
    unsigned room;
    rte_ring_sp_enqueue_burst(ring, &none, 0, &room);
    return room;
}

static bool ring_has_messages(struct rte_ring *ring)
{
    void *none = NULL;
    unsigned count;
    rte_ring_sc_dequeue_burst(ring, &none, 0, &count);
    return count > 0;
}

static unsigned flush_peer(struct peer *peer)
{
    unsigned total = 0;
    for (unsigned room; peer->first_unsent && (room = ring_room(peer->outgoing)) > 0;) {
        void *burst[BURST];
        unsigned count = 0;
        for (; peer->first_unsent && count < least(room, (unsigned)BURST); count++) {
            burst[count] = peer->first_unsent;
            peer->first_unsent = peer->first_unsent->next;
        }
        require(rte_ring_sp_enqueue_bulk(peer->outgoing, burst, count, NULL) == count);
        total += count;
    }
    wake(peer->mailbox);
    return total;
}

void mailbox_flush(struct mailbox *mailbox)
{
    for (int i = 0; mailbox->unsent > 0 && i < mailbox->peer_count; i++)
        if (mailbox->peers[i].first_unsent)
            mailbox->unsent -= flush_peer(&mailbox->peers[i]);
}

int mailbox_receive(struct mailbox *mailbox)
{
    int total = 0;
    for (int i = 0; i < mailbox->peer_count; i++) {
        struct rte_ring *ring = mailbox->peers[i].incoming;
        void *burst[BURST];
        unsigned count = ring ? rte_ring_sc_dequeue_burst(ring, burst, BURST, NULL) : 0;
        for (unsigned j = 0; j < count; j++)
            __builtin_prefetch(burst[j], 1);
        for (unsigned j = 0; j < count; j++) {
            struct message *message = burst[j];
            message->deliver(message);
        }
        total += (int)count;
    }
    for (struct job *job = job_stack_take(&mailbox->finished_jobs), *next; job; job = next) {
        next = job->next;
        job->done(job);
        total++;
    }
    return total;
}

void mailbox_return_job(struct mailbox *mailbox, struct job *job)
{
    job_stack_push(&mailbox->finished_jobs, job);
    wake(mailbox);
}

int mailbox_wake_fd(const struct mailbox *mailbox)
{
    return mailbox->wake_fd;
}

bool mailbox_may_sleep(struct mailbox *mailbox)
{
    atomic_store_explicit(&mailbox->sleeping, true, memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst);
    for (int i = 0; i < mailbox->peer_count; i++)
        if (mailbox->peers[i].incoming && ring_has_messages(mailbox->peers[i].incoming))
            return false;
    return mailbox->unsent == 0 && job_stack_is_empty(&mailbox->finished_jobs);
}

void mailbox_awake(struct mailbox *mailbox)
{
    atomic_store_explicit(&mailbox->sleeping, false, memory_order_relaxed);
}

static struct rte_ring *ring_new(void)
{
    struct rte_ring *ring = memory_isolated(rte_ring_get_memsize(RING_SLOTS));
    require(rte_ring_init(ring, "mailbox", RING_SLOTS, RING_F_SP_ENQ | RING_F_SC_DEQ) == 0);
    return ring;
}

int mailboxes_new(struct mailbox **mailboxes, int count, struct error *error)
{
    for (int i = 0; i < count; i++) {
        int wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
        if (wake_fd < 0) {
            error_from_errno(error, "cannot make an eventfd");
            mailboxes_free(mailboxes, i);
            return -1;
        }
        struct mailbox *new = memory_isolated(sizeof *new + count * sizeof(struct peer));
        new->wake_fd = wake_fd;
        new->peer_count = count;
        for (int j = 0; j < i; j++) {
            struct rte_ring *there = ring_new();
            struct rte_ring *back = ring_new();
            new->peers[j] = (struct peer){mailboxes[j], .outgoing = there, .incoming = back};
            mailboxes[j]->peers[i] = (struct peer){new, .outgoing = back, .incoming = there};
        }
        mailboxes[i] = new;
    }
    return 0;
}

void mailboxes_free(struct mailbox **mailboxes, int count)
{
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < count; j++)
            free(mailboxes[i]->peers[j].incoming);
        close(mailboxes[i]->wake_fd);
        free(mailboxes[i]);
    }
}
