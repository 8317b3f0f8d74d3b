#include "tools/repair_report.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

/* A loss as it is told: without the offsets that are only skipped. */
struct finding {
    char *file;
    bool is_missing;
    struct repair_loss loss;
};

static void clear_finding(void *finding)
{
    g_free(((struct finding *)finding)->file);
}

static GArray *findings_of(const struct repair_partition *partition)
{
    GArray *findings = g_array_new(false, false, sizeof(struct finding));
    g_array_set_clear_func(findings, clear_finding);
    const struct repair_segment *segments = (const void *)partition->segments->data;
    for (guint i = 0; i < partition->segments->len; i++) {
        struct disk_path path = segment_named_path("", segments[i].file.name, SEGMENT_DATA);
        for (guint j = 0; j < segments[i].losses->len; j++) {
            struct repair_loss loss = g_array_index(segments[i].losses, struct repair_loss, j);
            if (partition->skipped_from >= 0)
                loss.next_offset = least(loss.next_offset, partition->skipped_from);
            if (loss.next_offset <= loss.first_offset && loss.bytes == 0)
                continue;
            struct finding finding = {g_path_get_basename(path.text), segments[i].is_missing, loss};
            g_array_append_val(findings, finding);
        }
    }
    return findings;
}

static void print_finding(const struct finding *finding)
{
    const struct repair_loss *loss = &finding->loss;
    if (finding->is_missing)
        printf("  %s is missing", finding->file);
    else if (loss->bytes == 0)
        printf("  %s ends early, at byte %" PRIu32, finding->file, loss->position);
    else
        printf("  %s has %" PRIu32 " damaged bytes from byte %" PRIu32, finding->file, loss->bytes,
               loss->position);
    if (loss->next_offset > loss->first_offset)
        printf(": offsets %" PRId64 " to %" PRId64 " are lost", loss->first_offset,
               loss->next_offset - 1);
    putchar('\n');
}

static void print_partition(const struct repair_partition *partition)
{
    puts(partition->path);
    g_autoptr(GArray) findings = findings_of(partition);
    for (guint i = 0; i < findings->len; i++)
        print_finding(&g_array_index(findings, struct finding, i));
    for (guint i = 0; i < partition->set_aside->len; i++)
        printf("  %s is damaged or out of place, and is not needed\n",
               (const char *)partition->set_aside->pdata[i]);
    if (partition->skipped_from >= 0)
        printf("  records from offset %" PRId64 " on may be lost, so it goes on at %" PRId64 "\n",
               partition->skipped_from, partition->skipped_from + REPAIR_SKIPPED_OFFSETS);
    if (partition->cuts_transaction)
        puts("  a transaction was open there, and may have lost records or its marker");
}

void repair_report_findings(const struct repair *repair)
{
    for (int i = 0; repair->journals[i]; i++)
        if (journal_damage(repair->journals[i]))
            puts(journal_damage(repair->journals[i]));
    for (int i = 0; i < repair->partition_count; i++)
        if (repair_is_needed(&repair->partitions[i]))
            print_partition(&repair->partitions[i]);
}

struct totals {
    uint64_t batches, bytes;
    int damaged;
};

static struct totals totals_of(const struct repair *repair)
{
    struct totals totals = {};
    for (int i = 0; i < repair->partition_count; i++) {
        totals.batches += repair->partitions[i].sound_batches;
        totals.bytes += repair->partitions[i].sound_bytes;
        totals.damaged += repair_is_needed(&repair->partitions[i]);
    }
    return totals;
}

void repair_report_outcome(const struct repair *repair, bool applied)
{
    struct totals totals = totals_of(repair);
    printf("Partitions: %d, of which damaged: %d. Sound batches: %" PRIu64 ", in %" PRIu64
           " bytes.\n",
           repair->partition_count, totals.damaged, totals.batches, totals.bytes);
    if (repair_has_set_aside(repair))
        printf("Repaired. What was taken out is under %s in its data folder.\n", repair->aside);
    else if (applied)
        puts("Repaired.");
    else if (repair_finds_damage(repair))
        puts("Nothing has been changed. Add --apply to give up what is lost and keep the rest.");
    else
        puts("Nothing needs repair.");
}

/* A path need not be UTF-8. */
static json_t *json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

static json_t *json_finding(const struct finding *finding)
{
    const struct repair_loss *loss = &finding->loss;
    return json_pack("{s:s, s:b, s:I, s:I, s:I, s:I}", "file", finding->file, "missing",
                     finding->is_missing, "position", (json_int_t)loss->position, "bytes",
                     (json_int_t)loss->bytes, "first_offset", (json_int_t)loss->first_offset,
                     "offset_count", (json_int_t)(loss->next_offset - loss->first_offset));
}

static json_t *json_partition(const struct repair_partition *partition)
{
    json_t *losses = json_array(), *files = json_array();
    g_autoptr(GArray) findings = findings_of(partition);
    for (guint i = 0; i < findings->len; i++)
        json_array_append_new(losses, json_finding(&g_array_index(findings, struct finding, i)));
    for (guint i = 0; i < partition->set_aside->len; i++)
        json_array_append_new(files, json_string(partition->set_aside->pdata[i]));
    return json_pack("{s:o, s:o, s:o, s:o?, s:b}", "path", json_text(partition->path), "losses",
                     losses, "files_set_aside", files, "skips_from",
                     partition->skipped_from >= 0 ? json_integer(partition->skipped_from) : NULL,
                     "cuts_transaction", partition->cuts_transaction);
}

void repair_report_json(const struct repair *repair, bool applied)
{
    json_t *journals = json_array(), *partitions = json_array();
    for (int i = 0; repair->journals[i]; i++)
        if (journal_damage(repair->journals[i]))
            json_array_append_new(journals, json_text(journal_damage(repair->journals[i])));
    for (int i = 0; i < repair->partition_count; i++)
        if (repair_is_needed(&repair->partitions[i]))
            json_array_append_new(partitions, json_partition(&repair->partitions[i]));
    struct totals totals = totals_of(repair);
    json_t *report = json_pack("{s:i, s:I, s:I, s:o, s:o, s:b, s:s?}", "partitions",
                               repair->partition_count, "sound_batches", (json_int_t)totals.batches,
                               "sound_bytes", (json_int_t)totals.bytes, "damaged_journals",
                               journals, "damaged_partitions", partitions, "applied", applied,
                               "set_aside_in", repair_has_set_aside(repair) ? repair->aside : NULL);
    json_dumpf(report, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(report);
}
