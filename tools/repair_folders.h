/* A stopped broker's data folders as a whole, checked and repaired. All calls block. */
#pragma once

#include "control/broker.h"
#include "tools/repair_plan.h"

/* In a data folder: what repairs have taken out. */
#define REPAIR_ASIDE_NAME "damaged"

struct repair {
    struct settings settings;
    struct broker broker; /* for its folders and its store */
    struct journal *journals[SETTINGS_MAX_DATA_FOLDERS + 1];
    struct repair_partition *partitions;
    int partition_count;
    char *aside; /* this repair's place in each data folder */
    struct arena arena;
};

/* Locks the folders, which are all those of log.dirs, and checks them without changing anything.
 * Close it after a failure too. */
int repair_open(struct repair *repair, const char *const *folders, int count, struct error *error);

bool repair_finds_damage(const struct repair *repair);

/* May be interrupted at any point, and then be done again from the start. */
int repair_carry_out(struct repair *repair, struct error *error);

/* False until it is carried out, and when all that was lost had gone already. */
bool repair_has_set_aside(const struct repair *repair);

void repair_close(struct repair *repair);
