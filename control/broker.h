/* The broker: what the control thread owns, and its life from start to stop.
 *
 * Everything in control/ runs on that thread, unless said.
 */
#pragma once

#include "common/timer.h"
#include "dataplane/request.h"
#include "storage/journal.h"

/* The deadline of a timer that runs before what the loop's turn has sent leaves the thread. */
enum { AT_END_OF_TURN = 0 };

struct broker {
    const struct settings *settings;
    /* What topics derive their settings from: `settings`, under whatever has been altered at run
     * time. Set before topics_open, and from then on only by topics_plan_defaults. */
    const struct settings *defaults;
    struct listeners *listeners;
    struct folder *folders[SETTINGS_MAX_DATA_FOLDERS]; /* in the order of log.dirs */
    struct uuid_text cluster_id;
    struct journal_options journal_options; /* for every folder; zeroed, the defaults */

    /* After the start, only jobs on this lane touch the store, one at a time. */
    struct store *store;
    struct helper_lane store_lane;

    struct handlers handlers;
    struct dataplane *dataplane;
    struct topics *topics;
    struct producer_ids *producer_ids;
    struct groups *groups;
    struct planners *planners;
    struct transactions *transactions;

    struct timers timers; /* the control thread's */
};

/* Serves until SIGTERM, SIGINT or SIGHUP, and then stops cleanly. After a failure, exit. */
int broker_run(const struct settings *settings, struct error *error);

static inline struct broker *broker_of(const struct request *request)
{
    return request->worker->dataplane->handlers->control;
}
