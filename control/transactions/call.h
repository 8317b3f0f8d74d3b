/* A call: something that a producer asks of its transactional id.
 *
 * It runs only while the id's transaction is not being completed. Until then it is parked, which is
 * quicker than the back-off that CONCURRENT_TRANSACTIONS costs a client; it gets that error after
 * a second. After any wait it starts again from the top, so it holds nothing that could vanish.
 */
#pragma once

#include "control/transactions/transaction.h"

struct call {
    struct transactions *transactions;
    struct wire_string id;
    /* `transaction` is NULL for an unknown id. It ends the call, or has it wait by one of the
     * functions below. */
    void (*run)(struct call *call, struct transaction_shard *shard,
                struct transaction *transaction);
    /* Ends the call in place of `run`. */
    void (*fail)(struct call *call, enum kafka_error error);

    struct list link;
    struct timer patience_timer;
    uint64_t deadline_ns;
    enum kafka_error refusal;
    union {
        struct shard_waiter disk;
        struct producer_id_waiter ids;
    };
};

void call_start(struct call *call);

/* Until the transaction is complete. */
void call_park(struct call *call, struct transaction *transaction);

/* Returns false if the transaction is on disk as it is in memory. Otherwise the call waits. */
bool call_awaits_disk(struct call *call, struct transaction *transaction);

/* Fails the call once the record that refuses it is on disk. `transaction` may be NULL. */
void call_refuse(struct call *call, const struct transaction *transaction, enum kafka_error error);

/* After producer_ids_take has had none. */
void call_await_producer_id(struct call *call);

/* For the parked calls of a transaction. */
void calls_resume(struct list *parked);
void calls_fail(struct list *parked, enum kafka_error error);

/* A call that is a whole request. */
struct request_call {
    struct call call;
    struct request *request;
    coordinator_refusal *refuse;
};

void call_handle(struct request *request, struct wire_string id,
                 void (*run)(struct call *call, struct transaction_shard *shard,
                             struct transaction *transaction),
                 coordinator_refusal *refuse);

static inline struct request *call_request(struct call *call)
{
    return container_of(call, struct request_call, call)->request;
}

/* Ends such a call, once the transaction's last record is on disk. */
void call_reply(struct call *call, const struct transaction *transaction, const void *response);

/* Whether that is the transaction's producer, which may be NULL. */
enum kafka_error call_check_producer(const struct transaction *transaction, int64_t producer_id,
                                     int16_t epoch);

/* The error as a request of this version knows it. */
static inline enum kafka_error call_error_for(const struct request *request, enum kafka_error error,
                                              int16_t first_version_with_producer_fenced)
{
    return error == ERR_PRODUCER_FENCED &&
                   request->header.version < first_version_with_producer_fenced
               ? ERR_INVALID_PRODUCER_EPOCH
               : error;
}
