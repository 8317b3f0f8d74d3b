#include "dataplane/fan_out.h"

struct errand {
    struct operation operation;
    struct question question;
    struct fan_out *fan_out;
};

struct fan_out *fan_out_new(struct request *request, const void *response)
{
    struct fan_out fan_out = {request, response, 1};
    return arena_copy(&request->arena, &fan_out, sizeof fan_out);
}

void fan_out_release(struct fan_out *fan_out)
{
    if (--fan_out->unanswered == 0)
        request_reply(fan_out->request, fan_out->response);
}

static int run_at_owner(struct operation *operation)
{
    const struct question *question = &container_of(operation, struct errand, operation)->question;
    return question->answer_with(operation->partition, question->asked, question->answer);
}

static void set_error(const struct question *question, enum kafka_error error)
{
    if (question->error_code)
        *question->error_code = error;
}

static void returned(struct operation *operation)
{
    struct errand *errand = container_of(operation, struct errand, operation);
    set_error(&errand->question, operation->error);
    fan_out_release(errand->fan_out);
}

void fan_out_ask(struct fan_out *fan_out, struct topic_match match, int32_t index,
                 struct question question)
{
    const struct placement *placement = NULL;
    set_error(&question, topic_match_partition(match, index, &placement));
    if (!placement)
        return;
    struct errand *errand = arena_array(&fan_out->request->arena, struct errand, 1);
    *errand = (struct errand){
        {.run = run_at_owner, .returned = returned, .leader_epoch = question.leader_epoch},
        question,
        fan_out};
    fan_out->unanswered++;
    operation_submit(&errand->operation, fan_out->request->worker, placement);
}
