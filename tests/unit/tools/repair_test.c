/* Damages seeded data folders in every way, and repairs them, with crashes at any step of that.
 *
 * Afterwards the node must start, with every batch that was not hit and with no offset to give out
 * again. REPAIR_SEEDS=500 plays more seeds.
 */

#include <sys/stat.h>
#include <unistd.h>

#include "storage/log_private.h"
#include "tests/unit/control/ledger.h"
#include "tools/repair_folders.h"

#ifdef MILLRACE_SANITIZED
enum { SEEDS = 2 };
#else
enum { SEEDS = 8 };
#endif

enum { BATCHES = 130, CRASH_ONE_IN = 16, LEAST_DAMAGE_BYTES = 24 };

struct image {
    char *root;
    struct sim_disk *disk;
};

static GRand *dice;
static struct ledger ledger;
static struct sim_node *node; /* the original, which knows where each batch is */
static struct image original, damaged;
static GArray *interruptions;
static unsigned serial, seed;
static bool has_transactions;

static int below(int64_t limit)
{
    return g_rand_int_range(dice, 0, (int)limit);
}

static struct image image_of(struct image image, bool cuts_power)
{
    char *root = g_strdup_printf("%s/%u", rig.root, serial++);
    return (struct image){root, sim_disk_crash(image.disk, root, cuts_power ? dice : NULL)};
}

static void drop_image(struct image image)
{
    sim_disk_free(image.disk);
    sim_disk_remove_tree(image.root);
    g_free(image.root);
}

static void expect_success(int result)
{
    if (result < 0)
        fail_msg("seed %u: %s", seed, rig.error.text);
}

static void ignore(void *)
{
}

static void append_to(int number)
{
    while (ledger_append(ledger.topics[number].logs, sim_node_log(node, number, 0), dice,
                         has_transactions && below(4)) == LOG_WAIT)
        rig_finish(NULL);
}

static void fill_node(void)
{
    node = sim_node_start(original.root, &rig.error);
    for (int number = 0; number < SIM_NODE_TOPICS; number++)
        expect_success(sim_node_resize_topic(node, number, 1, &rig.error));
    for (int i = 0; i < BATCHES; i++) {
        append_to(below(SIM_NODE_TOPICS));
        if (below(30) == 0) {
            CAPTURING(log_expire(sim_node_log(node, SIM_EXPIRING, 0), rig.now_ms));
            log_compact(sim_node_log(node, SIM_COMPACTED, 0), rig.now_ms, ignore);
        }
        rig_finish(NULL);
    }
    for (int number = 0; number < SIM_NODE_TOPICS && has_transactions; number++)
        log_checkpoint(sim_node_log(node, number, 0), rig.now_ms);
    rig_finish(NULL);
    ledger_note_wishes(&ledger, node);
    ledger_follow(&ledger, node);
}

/* One partition, and one of its segments. */
struct target {
    const struct log *log;
    struct ledger_log *known;
    const struct segment_summary *segment;
    struct disk_path folder, file;
};

static struct target choose_target(void)
{
    int number = below(SIM_NODE_TOPICS);
    struct target target = {.log = sim_node_log(node, number, 0),
                            .known = ledger.topics[number].logs};
    uint32_t count = target.log->segment_count;
    target.segment = &target.log->segments[below(3) ? below(count) : (int)count - 1]->summary;
    target.folder = disk_path(damaged.root, target.log->path + strlen(original.root) + 1);
    target.file = segment_path(target.folder.text, target.segment, SEGMENT_DATA);
    return target;
}

static void give_up_offsets(struct ledger_log *known, int64_t from, int64_t to)
{
    for (int64_t offset = from; offset < least(to, (int64_t)known->batches->len); offset++)
        g_array_index(known->batches, struct ledger_batch, offset).damaged = true;
}

static void give_up_bytes(const struct target *target, uint32_t from, uint32_t to)
{
    g_autofree uint8_t *bytes = NULL;
    assert_true(
        g_file_get_contents(segment_path(target->log->path, target->segment, SEGMENT_DATA).text,
                            (char **)&bytes, NULL, NULL));
    for (uint32_t at = 0; at < least(to, target->segment->bytes); at += batch_size(bytes + at))
        if (at + batch_size(bytes + at) > from)
            give_up_offsets(target->known, batch_base_offset(bytes + at),
                            batch_next_offset(bytes + at));
}

static void spoil(const char *path, uint32_t from, uint32_t length, uint8_t value)
{
    int64_t size = disk_size(path);
    if (size > from)
        rig_overwrite(path, from, value, least((int64_t)length, size - from));
}

static void spoil_bytes(void)
{
    struct target target = choose_target();
    uint32_t from = below(target.segment->bytes),
             length = LEAST_DAMAGE_BYTES + below(below(2) ? 9 : 2000);
    give_up_bytes(&target, from, from + length);
    spoil(target.file.text, from, length, below(3) ? 0xa5 : 0);
}

static void spoil_sector(void)
{
    enum { PAGE_BYTES = 4 * KIB };
    struct target target = choose_target();
    uint32_t from = below(target.segment->bytes) / PAGE_BYTES * PAGE_BYTES;
    give_up_bytes(&target, from, from + PAGE_BYTES);
    struct stat status = {};
    stat(target.file.text, &status);
    disk_spy.bad_file = status.st_ino;
    disk_spy.bad_position = from;
}

static void shorten_segment(void)
{
    struct target target = choose_target();
    uint32_t size = below(4) ? below(target.segment->bytes) : 0;
    give_up_bytes(&target, size, UINT32_MAX);
    if (disk_size(target.file.text) > size)
        disk_truncate(target.file.text, size);
}

static void remove_segment(void)
{
    struct target target = choose_target();
    give_up_bytes(&target, 0, UINT32_MAX);
    disk_remove(target.file.text);
}

static void spoil_or_remove_segment(void)
{
    (below(3) ? spoil_bytes : remove_segment)();
}

static void remove_file(const char *name, void *folder)
{
    disk_remove(disk_path(folder, name).text);
}

static void remove_all_files(void)
{
    struct target target = choose_target();
    give_up_offsets(target.known, 0, INT64_MAX);
    target.known->start = 0;
    disk_list(target.folder.text, remove_file, target.folder.text);
}

static void spoil_checkpoint(void)
{
    struct disk_path path = disk_path(choose_target().folder.text, CHECKPOINT_NAME);
    if (below(2))
        spoil(path.text, below(16), LEAST_DAMAGE_BYTES, 0xa5);
    else
        disk_remove(path.text);
}

/* If a power cut takes that too, damage to the last frame cannot be told from a torn write. */
static void spare_the_witness(void)
{
    static const char NAME[] = "a/" JOURNAL_NAME "/" JOURNAL_WITNESS_NAME;
    g_autofree char *bytes = NULL;
    size_t length;
    assert_true(g_file_get_contents(disk_path(original.root, NAME).text, &bytes, &length, NULL));
    int fd = disk_open(disk_path(damaged.root, NAME).text, DISK_EXISTING);
    assert_int_equal(disk_write(fd, bytes, length, 0), 0);
    disk_close(fd);
}

static void spoil_journal(void)
{
    spare_the_witness();
    static const char *const NAMES[] = {"a/journal/ring", "a/journal/checkpoint"};
    struct disk_path path = disk_path(damaged.root, NAMES[below(count_of(NAMES))]);
    if (below(3))
        spoil(path.text, below(greatest(disk_size(path.text), (int64_t)1)), 20 * KIB, 0xa5);
    else
        disk_remove(path.text);
    for (int number = 0; number < SIM_NODE_TOPICS; number++) {
        struct ledger_log *known = ledger.topics[number].logs;
        give_up_offsets(known, sim_node_log(node, number, 0)->flushed_offset, INT64_MAX);
    }
}

static void (*const DAMAGES[])(void) = {spoil_bytes,      shorten_segment,  remove_segment,
                                        remove_all_files, spoil_checkpoint, spoil_journal};

static void do_anything(void)
{
    for (int i = 0; i < 3; i++)
        DAMAGES[below(count_of(DAMAGES))]();
}

static void perhaps_interrupt(void)
{
    if (below(CRASH_ONE_IN) > 0)
        return;
    struct image image = image_of(damaged, below(3));
    g_array_append_val(interruptions, image);
}

/* Says whether there was anything to do. */
static bool repair_at(struct image image)
{
    g_auto(GStrv) folders = sim_node_folders(image.root);
    struct repair repair;
    expect_success(
        repair_open(&repair, (const char *const *)folders, SIM_NODE_FOLDERS, &rig.error));
    bool found = repair_finds_damage(&repair);
    expect_success(repair_carry_out(&repair, &rig.error));
    repair_close(&repair);
    return found;
}

static void expect_whole(struct image image)
{
    struct sim_node *repaired = sim_node_start(image.root, &rig.error);
    expect_success(repaired ? ledger_check(&ledger, repaired, false, &rig.error) : -1);
    expect_success(sim_node_stop(repaired, &rig.error));
    assert_false(repair_at(image));
    drop_image(image);
}

static void play(void (*do_damage)(void))
{
    fill_node();
    damaged = image_of(original, below(2));
    for (int number = 0; number < SIM_NODE_TOPICS; number++) {
        struct ledger_log *known = ledger.topics[number].logs;
        give_up_offsets(known, known->durable, INT64_MAX);
        known->skipped = 2 * REPAIR_SKIPPED_OFFSETS + 1;
    }
    do_damage();
    sim_node_kill(node);
    /* The damage is on the disk. */
    disk_flush_all(damaged.root);
    disk_spy.before_change = perhaps_interrupt;
    repair_at(damaged);
    disk_spy.before_change = NULL;
    if (disk_spy.bad_file)
        assert_false(repair_at(damaged));
    disk_spy.bad_file = 0;
    expect_whole(image_of(damaged, true));
    for (guint i = 0; i < interruptions->len; i++) {
        repair_at(g_array_index(interruptions, struct image, i));
        expect_whole(g_array_index(interruptions, struct image, i));
    }
    drop_image(damaged);
}

static void play_seeds(void (*do_damage)(void))
{
    const char *asked = getenv("REPAIR_SEEDS");
    for (seed = 0; seed < (asked ? strtoul(asked, NULL, 10) : SEEDS); seed++) {
        dice = g_rand_new_with_seed(seed);
        interruptions = g_array_new(false, false, sizeof(struct image));
        ledger_init(&ledger);
        original.root = g_strdup_printf("%s/%u", rig.root, serial++);
        assert_int_equal(disk_make_folder(original.root), 0);
        original.disk = sim_disk_new(original.root);
        play(do_damage);
        drop_image(original);
        ledger_release(&ledger);
        g_array_unref(interruptions);
        g_rand_free(dice);
    }
    has_transactions = false;
}

RIG_TEST(damaged_bytes_cost_only_their_batches)
{
    play_seeds(spoil_bytes);
}

RIG_TEST(transactions_that_the_checkpoint_knows_keep_their_verdicts)
{
    has_transactions = true;
    play_seeds(spoil_or_remove_segment);
}

RIG_TEST(a_sector_that_cannot_be_read_is_damage)
{
    play_seeds(spoil_sector);
}

RIG_TEST(a_short_segment_keeps_its_offsets)
{
    play_seeds(shorten_segment);
}

RIG_TEST(so_does_a_missing_one)
{
    play_seeds(remove_segment);
}

RIG_TEST(so_does_an_emptied_partition)
{
    play_seeds(remove_all_files);
}

RIG_TEST(a_damaged_checkpoint_costs_nothing)
{
    play_seeds(spoil_checkpoint);
}

RIG_TEST(a_damaged_journal_costs_only_what_was_nowhere_else)
{
    play_seeds(spoil_journal);
}

RIG_TEST(they_may_come_together)
{
    play_seeds(do_anything);
}

static bool poses_as_root;

uid_t geteuid(void)
{
    return poses_as_root ? 0 : getuid();
}

RIG_TEST(root_makes_no_files_among_those_of_another_user)
{
    expect_success(sim_node_stop(sim_node_start(rig.root, &rig.error), &rig.error));
    g_auto(GStrv) folders = sim_node_folders(rig.root);
    if (getuid() == 0)
        assert_int_equal(chown(disk_path(folders[0], FOLDER_STORE_NAME).text, 1, 1), 0);
    struct repair repair;
    expect_success(
        repair_open(&repair, (const char *const *)folders, SIM_NODE_FOLDERS, &rig.error));
    poses_as_root = true;
    int result = repair_carry_out(&repair, &rig.error);
    poses_as_root = false;
    repair_close(&repair);
    assert_int_equal(result, -1);
    assert_non_null(strstr(rig.error.text, "run this as that user"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(damaged_bytes_cost_only_their_batches),
        rig_test(transactions_that_the_checkpoint_knows_keep_their_verdicts),
        rig_test(a_sector_that_cannot_be_read_is_damage),
        rig_test(a_short_segment_keeps_its_offsets),
        rig_test(so_does_a_missing_one),
        rig_test(so_does_an_emptied_partition),
        rig_test(a_damaged_checkpoint_costs_nothing),
        rig_test(a_damaged_journal_costs_only_what_was_nowhere_else),
        rig_test(they_may_come_together),
        rig_test(root_makes_no_files_among_those_of_another_user),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
