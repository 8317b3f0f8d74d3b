/* A thread's mailbox: how work crosses cores.
 *
 * Each pair of threads has a single-producer ring each way, and what does not fit waits at the
 * sender, so sending never fails. Messages from one thread to another arrive in order. Helpers hand
 * finished jobs back through the mailbox too.
 *
 * Only a mailbox's own thread calls these, unless said.
 */
#pragma once

#include "common/error.h"
#include "common/job.h"

/* Embedded in what is sent, which belongs to the receiver from then on. */
struct message {
    void (*deliver)(struct message *message);
    struct message *next;
};

struct mailbox;

/* Fills `mailboxes` with `count` of them, all connected to each other. */
int mailboxes_new(struct mailbox **mailboxes, int count, struct error *error);

/* Once their threads, and the helpers, have stopped. */
void mailboxes_free(struct mailbox **mailboxes, int count);

/* Queues a message for another thread. It leaves with the next mailbox_flush. */
void mailbox_send(struct mailbox *mailbox, int to, struct message *message);

/* Puts queued messages on their rings, and wakes receivers that sleep. */
void mailbox_flush(struct mailbox *mailbox);

/* Delivers a bounded number of messages, and ends finished jobs. Returns how many of both. */
int mailbox_receive(struct mailbox *mailbox);

/* Has the mailbox's thread call the job's `done`. Any thread. */
void mailbox_return_job(struct mailbox *mailbox, struct job *job);

/* To sleep: if mailbox_may_sleep, wait until the eventfd is readable; then call mailbox_awake. */
int mailbox_wake_fd(const struct mailbox *mailbox);
bool mailbox_may_sleep(struct mailbox *mailbox);
void mailbox_awake(struct mailbox *mailbox);
