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
    "| [Refused](#refused) | Any value but its default stops the start, or the topic's creation. "
    "|\n"
    "\n"
    "Settings that describe several nodes stop the start too: `process.roles` with one role, and\n"
    "other nodes in `controller.quorum.voters` or `controller.quorum.bootstrap.servers`.\n"
    "\n"
    "A name after \"topic:\" sets the same thing for one topic, when it is created.\n";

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
    struct arena arena = {0};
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
