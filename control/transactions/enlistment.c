/* Enlistments, and the admissions that Produce and TxnOffsetCommit ask for. */
#include "control/transactions/enlistment.h"

#include "common/memory.h"

static void fail(struct call *call, enum kafka_error error)
{
    struct enlistment *enlistment = container_of(call, struct enlistment, call);
    enlistment->decided(enlistment, error, NULL);
}

static void run(struct call *call, struct transaction_shard *shard, struct transaction *transaction)
{
    (void)shard;
    struct enlistment *enlistment = container_of(call, struct enlistment, call);
    enum kafka_error error =
        call_check_producer(transaction, enlistment->producer_id, enlistment->producer_epoch);
    if (error != ERR_NONE) {
        call_refuse(call, transaction, error);
        return;
    }
    if (enlistment->adds)
        error = transaction_add(transaction, enlistment->topics, enlistment->version);
    /* If this transaction ends while the call waits for the disk, it must not begin the next. */
    enlistment->adds = false;
    if (error != ERR_NONE)
        fail(call, error);
    else if (!call_awaits_disk(call, transaction))
        enlistment->decided(enlistment, ERR_NONE, &transaction->members);
}

void enlistment_start(struct enlistment *enlistment, struct broker *broker,
                      struct wire_string transactional_id)
{
    enlistment->call = (struct call){
        .transactions = broker->transactions, .id = transactional_id, .run = run, .fail = fail};
    call_start(&enlistment->call);
}

enum kafka_error enlistment_verify(enum kafka_error error, const struct members *members,
                                   struct wire_string topic, int32_t index)
{
    return error != ERR_NONE || members_have(members, topic, index) ? error
                                                                    : ERR_TRANSACTION_ABORTABLE;
}

struct applicant {
    struct enlistment enlistment;
    struct admission *admission;
    struct transaction_topic topic;
};

static void admit(struct enlistment *enlistment, enum kafka_error error,
                  const struct members *members)
{
    struct applicant *applicant = container_of(enlistment, struct applicant, enlistment);
    struct admission *admission = applicant->admission;
    free(applicant);
    admission->decided(admission,
                       enlistment_verify(error, members, admission->topic, admission->partition));
}

void transactions_admit(struct broker *broker, struct admission *admission)
{
    /* No log checks the group coordinator's batches, so nothing else would fence their sender. */
    bool must_verify = broker->settings->transactions.verifies_partitions ||
                       topic_name_is_reserved(admission->topic);
    if (!admission->adds && !must_verify) {
        admission->decided(admission, ERR_NONE);
        return;
    }
    struct applicant *applicant = memory_alloc(sizeof *applicant);
    *applicant = (struct applicant){
        .enlistment = {.producer_id = admission->producer_id,
                       .producer_epoch = admission->producer_epoch,
                       .topics = {&applicant->topic, 1},
                       .adds = admission->adds,
                       .version = TRANSACTION_VERSION_2,
                       .decided = admit},
        .admission = admission,
        .topic = {admission->topic, {&admission->partition, 1}},
    };
    enlistment_start(&applicant->enlistment, broker, admission->transactional_id);
}
