/* The reference page, written from the table. */
#include "common/settings/settings.h"
#include "common/settings/table.h"

#include <string.h>

enum { PAGE_COLUMNS = 100 };

static const char introduction[] =
    "# Settings\n"
    "\n"
    "<!-- Written by `millraced --reference`, from the table in common/settings/. -->\n"
    "\n"
    "    millraced server.properties --override log.dirs=/srv/millrace\n"
    "    millraced server.properties --check\n"
    "\n"
    "The file is a Kafka `server.properties` of at most 1 MiB, in UTF-8, and is optional. It is\n"
    "read once, at the start. The last value of a key wins, and overrides come last. Quotes,\n"
    "variables and comments after a value are errors. `--check` lists every problem and exits.\n"
    "\n"
    "Every broker and topic key of Kafka 4.4 is known, and any other is an error. A known key is\n"
    "one of these:\n"
    "\n"
    "| kind | what happens |\n"
    "|---|---|\n"
    "| [Honoured](#honoured) | It has Kafka's meaning, if Kafka has the key. |\n"
    "| [Accepted](#accepted) | It is checked and changes nothing. The log says so once. |\n"
    "| [Refused](#refused) | Any value but its default stops the start, or fails the request. |\n"
    "\n"
    "Settings that describe several nodes stop the start too: `process.roles` with one role, and\n"
    "other nodes in `controller.quorum.voters` or `controller.quorum.bootstrap.servers`.\n"
    "\n"
    "## Changes while it runs\n"
    "\n"
    "A key that has a name after \"topic:\" changes live. That name sets it for one topic, and "
    "the\n"
    "first name sets the default of all topics. Every other key, and each name after \"or\", is\n"
    "read-only: change the file and restart.\n"
    "\n"
    "    kafka-configs.sh --bootstrap-server localhost:9092 --topic orders \\\n"
    "        --alter --add-config retention.ms=3600000\n"
    "\n"
    "| set for | with | outranks |\n"
    "|---|---|---|\n"
    "| one topic | `--topic orders`, or when it is created | all below |\n"
    "| this node | `--broker 1` | the cluster and the file |\n"
    "| the cluster | `--broker-defaults` | the file |\n"
    "\n"
    "A change is on disk and in force when it is acknowledged, and outlives a restart.\n"
    "`--describe --all` shows each value and where it comes from. Groups, loggers and client\n"
    "metrics have no settings of their own.\n";

static void write_row(FILE *page, const struct setting *setting, struct arena *arena)
{
    fprintf(page, "| `%s`", setting->name);
    for (const struct setting *next = setting + 1; next->is_synonym; next++)
        fprintf(page, "<br>or `%s`", next->name);
    if (setting->topic_name)
        fprintf(page, "<br>topic: `%s`", setting->topic_name);
    fprintf(page, " | %s | %s | %s |\n",
            setting->fallback ? arena_printf(arena, "`%s`", setting->fallback) : "unset",
            setting_describe(setting, arena), setting->help);
}

static void write_table(FILE *page, const struct setting_group *group, struct arena *arena)
{
    fputs("| key | default | takes | meaning |\n|---|---|---|---|\n", page);
    for (const struct setting *setting = group->settings; setting->type; setting++)
        if (!setting->is_synonym)
            write_row(page, setting, arena);
}

static const char *name_in_list(const struct setting *setting, struct arena *arena)
{
    if (!setting->name)
        return arena_printf(arena, "topic: `%s`", setting->topic_name);
    if (setting->topic_name)
        return arena_printf(arena, "`%s` (topic: `%s`)", setting->name, setting->topic_name);
    bool is_family = setting->name[strlen(setting->name) - 1] == '.';
    return arena_printf(arena, "`%s%s`", setting->name, is_family ? "*" : "");
}

static void write_list(FILE *page, const struct setting_group *group, struct arena *arena)
{
    fprintf(page, "These are %s, since %s.\n\n", table_verdict(group), group->reason);
    size_t column = 0;
    for (const struct setting *setting = group->settings; setting->type; setting++) {
        const char *name = name_in_list(setting, arena);
        if (column && column + strlen(name) + strlen(", ,") > PAGE_COLUMNS) {
            fputs(",\n", page);
            column = 0;
        }
        column += fprintf(page, "%s%s", column ? ", " : "", name);
    }
    fputs("\n", page);
}

static void write_part(FILE *page, const char *heading, const struct setting_group *groups)
{
    struct arena arena = {};
    fprintf(page, "\n## %s\n", heading);
    for (const struct setting_group *group = groups; group->settings; group++) {
        fprintf(page, "\n### %s\n\n", group->title);
        (group->treatment == TREATMENT_HONOURED ? write_table : write_list)(page, group, &arena);
    }
    arena_release(&arena);
}

void settings_write_reference(FILE *page)
{
    fputs(introduction, page);
    write_part(page, "Honoured", honoured_groups);
    write_part(page, "Accepted", inert_groups);
    write_part(page, "Refused", refused_groups);
}
