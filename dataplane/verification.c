#include "dataplane/verification.h"

#include "common/hash.h"
#include "dataplane/request.h"
#include "storage/log_transactions.h"

static guint hash_producer_id(gconstpointer id)
{
    return hash_bytes(id, sizeof(int64_t));
}

static void take_answer(struct message *message)
{
    struct verification *verification = container_of(message, struct verification, message);
    struct partition *partition = verification->operation->partition;
    verification->stage = VERIFICATION_ANSWERED;
    g_hash_table_remove(partition->verifications, &verification->admission.producer_id);
    list_splice(&verification->waiting, &partition->paused);
    list_splice(&partition->paused, &verification->waiting);
    if (!partition->held)
        partition_release(partition);
}

/* This and the next run on the control thread. */
static void send_answer(struct admission *admission, enum kafka_error error)
{
    struct verification *verification = container_of(admission, struct verification, admission);
    verification->answer = error;
    verification->message.deliver = take_answer;
    mailbox_send(dataplane_mailbox(verification->owner->dataplane), verification->owner->index,
                 &verification->message);
}

static void put_question(struct message *message)
{
    struct verification *verification = container_of(message, struct verification, message);
    const struct handlers *handlers = verification->owner->dataplane->handlers;
    handlers->admit(handlers->control, &verification->admission);
}

static int ask(struct verification *verification, struct partition *partition)
{
    struct admission *admission = &verification->admission;
    admission->producer_id = batch_producer_id(verification->batch);
    admission->producer_epoch = batch_producer_epoch(verification->batch);
    admission->decided = send_answer;
    if (!partition->verifications)
        partition->verifications = g_hash_table_new(hash_producer_id, g_int64_equal);
    g_hash_table_insert(partition->verifications, &admission->producer_id, verification);
    list_init(&verification->waiting);
    list_append(&verification->waiting, &verification->operation->link);

    struct worker *owner = verification->owner = partition->worker;
    verification->message.deliver = put_question;
    worker_send(owner, dataplane_control_index(owner->dataplane), &verification->message);
    return OPERATION_KEPT;
}

static enum kafka_error follow_answer(const struct verification *verification,
                                      struct partition *partition)
{
    const uint8_t *batch = verification->batch;
    if (verification->answer != ERR_NONE) {
        log_note_refusal(partition->log, batch, partition->worker->loop.wall_ms);
        return verification->answer;
    }
    /* In version 2 each transaction has its own epoch, and so starts at sequence 0. */
    return verification->admission.adds && batch_base_sequence(batch) != 0 &&
                   log_lacks_sequence(partition->log, batch)
               ? ERR_OUT_OF_ORDER_SEQUENCE_NUMBER
               : ERR_NONE;
}

int verification_check(struct verification *verification)
{
    struct partition *partition = verification->operation->partition;
    if (verification->stage == VERIFICATION_ANSWERED)
        return follow_answer(verification, partition);
    int64_t id = batch_producer_id(verification->batch);
    struct verification *ahead =
        partition->verifications ? g_hash_table_lookup(partition->verifications, &id) : NULL;
    if (ahead) {
        list_append(&ahead->waiting, &verification->operation->link);
        return OPERATION_KEPT;
    }
    enum log_standing standing = log_standing_of(partition->log, verification->batch);
    if (standing == LOG_NO_TRANSACTION)
        return ask(verification, partition);
    return standing == LOG_FENCED ? ERR_INVALID_PRODUCER_EPOCH : ERR_NONE;
}
