/* A request on a worker that puts a question to the owners of partitions, and replies when the last
 * has answered. Each owner writes its answer straight into the response.
 */
#pragma once

#include "dataplane/data_apis.h"
#include "dataplane/partition.h"

struct fan_out {
    struct request *request;
    const void *response;
    int unanswered;
};

struct question {
    /* At the owner. Returns like an operation's `run`. */
    int (*answer_with)(struct partition *partition, void *asked, void *answer);
    void *asked, *answer; /* in the request's arena */
    int16_t *error_code;  /* for the outcome, or NULL */
    int32_t leader_epoch; /* as the client knows it, or -1 */
};

/* It starts with a hold on the reply, for the caller to release when it has asked everything. */
struct fan_out *fan_out_new(struct request *request, const void *response);
void fan_out_release(struct fan_out *fan_out);

/* Asks the owner of a partition, or gives the error for one that does not exist. */
void fan_out_ask(struct fan_out *fan_out, struct topic_match match, int32_t index,
                 struct question question);

/* Handles a whole request of the type `api`, in whose request and response `topics` each have a
 * `name` and `partitions`. For each topic it calls
 *
 *     ask_topic(fan_out, match, partitions asked about, room for as many answers, their count)
 */
#define fan_out_handle(request, api, ask_topic)                                                   \
    do {                                                                                          \
        const struct api##_request *body = (request)->body;                                       \
        if (request_refused_for_size(request, body->topics))                                      \
            break;                                                                                \
        struct arena *arena = &(request)->arena;                                                  \
        struct api##_response *response = arena_array(arena, struct api##_response, 1);           \
        *response = api##_response_defaults();                                                    \
        response->topics.count = body->topics.count;                                              \
        response->topics.items =                                                                  \
            arena_array(arena, struct api##_response_topic, body->topics.count);                  \
        struct fan_out *fan_out = fan_out_new(request, response);                                 \
        for (int32_t i = 0; i < body->topics.count; i++) {                                        \
            const struct api##_request_topic *asked = &body->topics.items[i];                     \
            struct topic_match match = {catalog_by_name((request)->catalog, asked->name), false}; \
            int32_t count = asked->partitions.count;                                              \
            struct api##_response_partition *answers =                                            \
                arena_array(arena, struct api##_response_partition, count);                       \
            response->topics.items[i] = (struct api##_response_topic){                            \
                request_keep_name(request, match, asked->name), {answers, count}};                \
            ask_topic(fan_out, match, asked->partitions.items, answers, count);                   \
        }                                                                                         \
        fan_out_release(fan_out);                                                                 \
    } while (false)
