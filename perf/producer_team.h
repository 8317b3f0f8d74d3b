/* Producers that have ids. Each writes to one partition, in rounds of one batch, with one request
 * in flight. A round is a transaction that commits, or else the whole life of an idempotent
 * producer. Transactions are of version 2 where the broker has it. */
#pragma once

#include "perf/scratch_topic.h"
#include "perf/tally.h"

struct producer_team;

/* Connects, and gets the transactional producers their ids. The arguments must outlive the team. */
struct producer_team *producer_team_open(struct engine *engine, struct scratch_topic *topic,
                                         const struct workload *workload, const struct slice *batch,
                                         struct error *error);

/* Harmless on NULL. A transaction that is still open times out. */
void producer_team_close(struct producer_team *team);

/* Lets them begin `rounds` in all. They go on as the engine turns. */
int producer_team_allow(struct producer_team *team, uint64_t rounds, struct error *error);

/* Whether any round is under way. */
bool producer_team_is_busy(const struct producer_team *team);

/* Begins no more, and waits for those under way. */
int producer_team_finish(struct producer_team *team, struct error *error);

/* Waits until each partition is stable up to the end of its records and their markers. */
int producer_team_check(struct producer_team *team, struct error *error);

/* A request is one round. */
struct tally producer_team_tally(const struct producer_team *team);
