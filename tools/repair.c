#include "tools/repair.h"

#include <stdio.h>

#include "common/logger.h"
#include "tools/repair_report.h"

enum { EXIT_DAMAGED = 3 };

static int read_arguments(struct command_options *options, int argc, char **argv, char ***folders,
                          gboolean *apply, struct error *error)
{
    g_auto(GStrv) named = NULL;
    const GOptionEntry entries[] = {
        {"apply", 0, 0, G_OPTION_ARG_NONE, apply, "Make the changes, and not only show them", NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &named, NULL, NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new("FOLDER...");
    g_option_context_set_summary(
        context, "Checks every batch in the data folders of a stopped broker, and shows what a\n"
                 "repair would drop. Name all the folders of log.dirs.");
    g_option_context_set_description(
        context, "The exit status is 0 when all is sound or repaired, and 3 when damage is left.");
    g_option_context_add_main_entries(context, entries, NULL);
    /* GLib would take --apply=false for --apply. */
    for (int i = 1; i < argc; i++)
        if (g_str_has_prefix(argv[i], "--apply="))
            return error_set(error, "--apply takes no value; leave it out for a preview");
    if (command_parse(context, options, &argc, &argv, error) < 0)
        return -1;
    if (!named || !*named[0])
        return error_set(error, "name the data folders, as in \"millrace repair ./data\"");
    g_autofree char *list = g_strjoinv(",", named);
    *folders = g_strsplit(list, ",", 0);
    return 0;
}

static int run(struct repair *repair, bool apply, bool json, struct error *error)
{
    bool damaged = repair_finds_damage(repair);
    if (!json) {
        repair_report_findings(repair);
        fflush(stdout);
    }
    if (damaged && apply && repair_carry_out(repair, error) < 0)
        return EXIT_FAILURE;
    (json ? repair_report_json : repair_report_outcome)(repair, damaged && apply);
    return damaged && !apply ? EXIT_DAMAGED : EXIT_SUCCESS;
}

int repair_main(struct command_options *options, int argc, char **argv)
{
    g_auto(GStrv) folders = NULL;
    gboolean apply = false;
    struct error error;
    if (read_arguments(options, argc, argv, &folders, &apply, &error) < 0) {
        log_complaint("%s", error.text);
        return EXIT_USAGE;
    }
    struct repair repair;
    int status = EXIT_FAILURE;
    if (repair_open(&repair, (const char *const *)folders, (int)g_strv_length(folders), &error) ==
        0)
        status = run(&repair, apply, options->json, &error);
    if (status == EXIT_FAILURE)
        log_complaint("%s", error.text);
    repair_close(&repair);
    return status;
}
