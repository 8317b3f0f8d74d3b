/* Plays seeded mixes of all that a broker does to its data folders, with jobs in any order.
 *
 * Before a change to the disk it may take an image of what a power cut or kill -9 would leave.
 * After the step a node is started on each image, and may be cut off in turn. The start must
 * succeed, and show all that was acknowledged before the step and nothing that was never written.
 * Now and then the game goes on from such an image.
 *
 * POWER_SEEDS=500 plays more seeds.
 */
#include <errno.h>
#include <stdio.h>

#include "tests/unit/control/ledger.h"
#include "tools/repair_folders.h"

#ifdef MILLRACE_SANITIZED
enum { SEEDS = 2 };
#else
enum { SEEDS = 7 };
#endif

enum { STEPS = 700 };
enum { CRASH_ONE_IN = 5, SECOND_CRASH_ONE_IN = 600, KILL_ONE_IN = 4, GO_ON_ONE_IN = 25 };
enum { FAILURE_ONE_IN = 60, SEGMENT_FAILURE_ONE_IN = 6, REPAIR_ONE_IN = 8, TELLING_CHANGES = 8 };

enum stage { STARTING, SERVING };

/* The flushes of files or folders whose paths match, in one stage. */
struct flush_kind {
    const char *name;
    const char *pattern;
    enum stage stage;
    enum { BY_A_START, AFTER_FAILURES, BY_A_REPAIR } shown;
};

enum trouble { NO_TROUBLE, FAILING_FLUSHES, FULL_DISK };

struct image {
    char *root;
    struct sim_disk *disk;
    bool kept_cache;
};

static struct game {
    GRand *dice;
    enum trouble trouble;
    const struct flush_kind *dropped;

    struct ledger ledger;
    struct image home;
    struct sim_node *node;
    enum stage stage;
    bool flushes_may_fail, has_failed, is_full;
    const struct image *watched;
    int crash_one_in;
    int telling_changes; /* still to come after a dropped flush, where crashes are more frequent */
    GArray *images;
    unsigned serial, crash_points, second_crash_points;
    bool lost;
    struct error error;
} game;

static int below(int64_t limit)
{
    return g_rand_int_range(game.dice, 0, (int)limit);
}

/* Images. */

static void take_image(bool is_kill)
{
    struct image image = {.root = g_strdup_printf("%s/%u", rig.root, game.serial++),
                          .kept_cache = is_kill && game.watched->kept_cache && !game.has_failed};
    image.disk = sim_disk_crash(game.watched->disk, image.root, is_kill ? NULL : game.dice);
    g_array_append_val(game.images, image);
    game.crash_points++;
    game.second_crash_points += game.stage == STARTING;
}

static void perhaps_crash(void)
{
    int one_in = game.crash_one_in;
    if (game.dropped && game.watched == &game.home)
        one_in = game.telling_changes-- > 0 ? 2 : 3 * one_in;
    if (game.watched && below(one_in) == 0)
        take_image(below(KILL_ONE_IN) == 0);
}

static void drop_image(struct image *image)
{
    sim_disk_free(image->disk);
    sim_disk_remove_tree(image->root);
    g_free(image->root);
}

static int judge_flush(const char *path, bool)
{
    const struct flush_kind *dropped = game.dropped;
    if (dropped && dropped->stage == game.stage && g_pattern_match_simple(dropped->pattern, path)) {
        game.telling_changes = TELLING_CHANGES;
        return DISK_SPY_PRETEND;
    }
    if (game.is_full && (strstr(path, "/checkpoint.") || g_str_has_suffix(path, "/cleaning")))
        return ENOSPC;
    bool is_segment = g_str_has_suffix(path, SEGMENT_DATA);
    if (!game.flushes_may_fail || below(is_segment ? SEGMENT_FAILURE_ONE_IN : FAILURE_ONE_IN) > 0)
        return 0;
    game.has_failed = true;
    /* Segments are mapped, so Linux may keep showing what it failed to write. */
    disk_spy.pages_are_pinned = is_segment;
    return EIO;
}

static void watch(const struct image *image, int crash_one_in)
{
    game.watched = image;
    game.crash_one_in = crash_one_in;
}

static void note_outcome(int result, const struct error *error)
{
    if (result < 0 && !game.lost)
        game.error = *error;
    game.lost |= result < 0;
}

static struct sim_node *start_and_check(const struct image *image, int crash_one_in)
{
    struct error error;
    disk_spy.pages_are_pinned = false;
    game.stage = STARTING;
    watch(image, crash_one_in);
    struct sim_node *node = sim_node_start(image->root, &error);
    game.watched = NULL;
    game.stage = SERVING;
    note_outcome(node ? ledger_check(&game.ledger, node, image->kept_cache, &error) : -1, &error);
    return node;
}

static void expect_nothing_to_repair(const struct image *image)
{
    g_auto(GStrv) folders = sim_node_folders(image->root);
    struct repair repair;
    struct error error;
    game.watched = NULL;
    disk_spy.pages_are_pinned = false;
    if (!folder_has_identity(folders[SIM_NODE_FOLDERS - 1]))
        return;
    int result = repair_open(&repair, (const char *const *)folders, SIM_NODE_FOLDERS, &error);
    if (result == 0 && repair_finds_damage(&repair))
        result = error_set(&error, "a repair finds damage");
    note_outcome(result, &error);
    repair_close(&repair);
}

static struct image pop_image(void)
{
    struct image image = g_array_index(game.images, struct image, game.images->len - 1);
    g_array_set_size(game.images, game.images->len - 1);
    return image;
}

static void inspect_images(void)
{
    while (game.images->len > 0) {
        struct image image = pop_image();
        if (game.dropped ? game.dropped->shown == BY_A_REPAIR : below(REPAIR_ONE_IN) == 0)
            expect_nothing_to_repair(&image);
        struct sim_node *node = game.lost ? NULL : start_and_check(&image, SECOND_CRASH_ONE_IN);
        if (node)
            sim_node_kill(node);
        drop_image(&image);
    }
}

static void start_at_home(void)
{
    game.node = start_and_check(&game.home, 4 * CRASH_ONE_IN);
    inspect_images();
    game.home.kept_cache = true;
    game.has_failed = false;
}

static void go_on_from_last_image(void)
{
    struct image image = pop_image();
    game.watched = NULL;
    if (game.node)
        sim_node_kill(game.node);
    assert_true(sim_disk_matches(game.home.disk, game.home.root));
    drop_image(&game.home);
    game.home = image;
    start_at_home();
}

/* Moves. */

struct choice {
    struct log *log;
    struct ledger_log *known;
};

static struct choice choose_log_of(int number)
{
    int32_t index = below(LEDGER_PARTITIONS);
    return (struct choice){sim_node_log(game.node, number, index),
                           &game.ledger.topics[number].logs[index]};
}

static struct choice choose_log(void)
{
    return choose_log_of(below(SIM_NODE_TOPICS));
}

static void append(void)
{
    struct choice choice = choose_log();
    int result = choice.log ? ledger_append(choice.known, choice.log, game.dice, below(2)) : 0;
    struct error error;
    if (result > ERR_NONE && !(result == ERR_KAFKA_STORAGE_ERROR && game.trouble))
        note_outcome(error_set(&error, "a producer's next batch gets %d", result), &error);
}

static void step_a_job(void)
{
    game.flushes_may_fail = game.trouble == FAILING_FLUSHES;
    if (rig_job_count(NULL) > 0)
        rig_step(below(rig_job_count(NULL)));
    game.flushes_may_fail = false;
}

static void checkpoint(void)
{
    struct log *log = choose_log().log;
    if (log)
        log_checkpoint(log, rig.now_ms);
}

static void expire(void)
{
    struct log *log = choose_log_of(SIM_EXPIRING).log;
    if (log)
        CAPTURING(log_expire(log, rig.now_ms));
    timers_run(&game.node->timers, NEVER_NS - 1);
}

static void delete_records(void)
{
    struct choice choice = choose_log();
    if (!choice.log)
        return;
    int64_t offset = log_offsets(choice.log)->high_watermark - below(2) * below(20);
    choice.known->wanted_start = greatest(choice.known->wanted_start, offset);
    log_delete_below(choice.log, offset);
}

static void note_pass_ended(void *)
{
}

static void compact(void)
{
    struct log *log = choose_log_of(SIM_COMPACTED).log;
    if (log)
        log_compact(log, rig.now_ms, note_pass_ended);
}

static void resize_topic(int number, int32_t partition_count)
{
    struct error error;
    game.ledger.topics[number].wanted_count = partition_count;
    note_outcome(sim_node_resize_topic(game.node, number, partition_count, &error), &error);
}

static void make_or_grow_topic(void)
{
    int number = below(SIM_NODE_TOPICS);
    if (game.ledger.topics[number].partition_count < LEDGER_PARTITIONS &&
        (!game.node->topics[number] || below(10) == 0))
        resize_topic(number, game.ledger.topics[number].partition_count + 1);
}

static void delete_topic(void)
{
    int number = below(SIM_NODE_TOPICS);
    if (game.node->topics[number])
        resize_topic(number, 0);
}

static void restart(void)
{
    struct error error;
    int result = sim_node_stop(g_steal_pointer(&game.node), &error);
    note_outcome(game.has_failed || game.is_full ? 0 : result, &error);
    game.home.kept_cache = !game.has_failed;
    start_at_home();
}

static void fill_or_free_the_disk(void)
{
    game.is_full = game.trouble == FULL_DISK && !game.is_full;
    disk_spy.max_file_bytes = game.is_full ? 0 : UINT64_MAX;
}

static void kill_and_start(void)
{
    take_image(true);
    go_on_from_last_image();
}

static void make_a_move(void)
{
    static const struct {
        void (*make)(void);
        int weight;
    } MOVES[] = {
        {append, 300},       {step_a_job, 600},          {checkpoint, 6},
        {expire, 15},        {delete_records, 4},        {compact, 30},
        {delete_topic, 2},   {make_or_grow_topic, 60},   {restart, 1},
        {kill_and_start, 3}, {fill_or_free_the_disk, 8},
    };
    int total = 0;
    for (size_t i = 0; i < count_of(MOVES); i++)
        total += MOVES[i].weight;
    size_t chosen = 0;
    for (int left = below(total); left >= MOVES[chosen].weight; chosen++)
        left -= MOVES[chosen].weight;
    MOVES[chosen].make();
}

static void take_a_step(void)
{
    ledger_follow(&game.ledger, game.node);
    watch(&game.home, CRASH_ONE_IN);
    make_a_move();
    if (game.node)
        ledger_note_wishes(&game.ledger, game.node);
    if (game.images->len > 0 && below(GO_ON_ONE_IN) == 0)
        go_on_from_last_image();
    inspect_images();
}

/* Says whether all went well, and otherwise leaves the reason in `game.error`. */
static bool play(unsigned seed)
{
    game.dice = g_rand_new_with_seed(seed);
    game.images = g_array_new(false, false, sizeof(struct image));
    game.lost = game.has_failed = game.is_full = false;
    ledger_init(&game.ledger);
    game.home = (struct image){.root = g_build_filename(rig.root, "first", NULL)};
    assert_int_equal(disk_make_folder(game.home.root), 0);
    game.home.disk = sim_disk_new(game.home.root);
    disk_spy.before_change = perhaps_crash;
    disk_spy.judge_flush = judge_flush;
    start_at_home();
    int step = 0;
    for (; step < STEPS && !game.lost; step++)
        take_a_step();
    error_wrap(&game.error, "seed %u, step %d", seed, step);

    disk_spy_reset();
    if (game.node)
        sim_node_kill(game.node);
    drop_image(&game.home);
    ledger_release(&game.ledger);
    g_array_unref(game.images);
    g_rand_free(game.dice);
    return !game.lost;
}

static void play_seeds(enum trouble trouble, int count)
{
    const char *asked = getenv("POWER_SEEDS");
    game = (struct game){.trouble = trouble};
    count = asked ? strtol(asked, NULL, 10) : count;
    for (int seed = 0; seed < count; seed++)
        if (!play(seed))
            fail_msg("%s", game.error.text);
    print_message("%u crash points, %u of them during a start\n", game.crash_points,
                  game.second_crash_points);
    /* Partitions that have gone offline write no more. */
    unsigned fewest = trouble == FAILING_FLUSHES ? 50 : 100;
    assert_true(game.crash_points > fewest * count && game.second_crash_points > 10U * count);
}

RIG_TEST(no_crash_loses_what_was_acknowledged)
{
    play_seeds(NO_TROUBLE, SEEDS);
}

RIG_TEST(nor_does_one_after_flushes_have_failed)
{
    play_seeds(FAILING_FLUSHES, SEEDS / 2);
}

RIG_TEST(nor_one_on_a_full_disk)
{
    play_seeds(FULL_DISK, SEEDS / 2);
}

static void a_dropped_flush_is_found_out(void **state)
{
    enum { MOST_SEEDS = 30 };
    const struct flush_kind *kind = *state;
    game = (struct game){.dropped = kind,
                         .trouble = kind->shown == AFTER_FAILURES ? FAILING_FLUSHES : NO_TROUBLE};
    for (unsigned seed = 0; play(seed); seed++)
        assert_true(seed < MOST_SEEDS);
    print_message("%s\n", game.error.text);
}

static const struct flush_kind FLUSH_KINDS[] = {
    {"without flushes of segments", "*" SEGMENT_DATA, SERVING, BY_A_START},
    {"without flushes of cleaned segments", "*/cleaning", SERVING, BY_A_START},
    {"without flushes of checkpoints", "*-?/checkpoint.*", SERVING, BY_A_REPAIR},
    {"without flushes of partition folders", "*-?", SERVING, BY_A_START},
    {"without flushes of the ring", "*/journal/ring", SERVING, BY_A_START},
    {"without flushes of the journal's checkpoints", "*/journal/checkpoint.*", SERVING, BY_A_START},
    {"without flushes of the journal's folder", "*/journal", SERVING, BY_A_START},
    {"without flushes of kept entries", "*/journal/kept", SERVING, AFTER_FAILURES},
    {"without flushes of data folders", "*/?", SERVING, BY_A_START},
    {"without flushes of the store", "*/metadata.db", SERVING, BY_A_START},
    {"without flushes of the store's journal", "*/metadata.db-journal", SERVING, BY_A_START},
    {"without a start's flushes of segments", "*" SEGMENT_DATA, STARTING, BY_A_START},
    {"without a start's flushes of partition folders", "*-?", STARTING, BY_A_START},
    {"without a start's flush of the ring", "*/journal/ring", STARTING, BY_A_START},
    {"without a start's flush of the journal's checkpoint", "*/journal/checkpoint.*", STARTING,
     false},
    {"without a start's flushes of the journal's folder", "*/journal", STARTING, BY_A_START},
    {"without a start's flushes of data folders", "*/?", STARTING, BY_A_START},
    {"without a start's flush of their identity", "*/millrace.properties.*", STARTING, BY_A_START},
    {"without a start's flush of their parent", "*/first", STARTING, BY_A_START},
};

int main(int argc, char **argv)
{
    enum { PLAIN = 3 };
    struct CMUnitTest tests[PLAIN + count_of(FLUSH_KINDS)] = {
        rig_test(no_crash_loses_what_was_acknowledged),
        rig_test(nor_does_one_after_flushes_have_failed),
        rig_test(nor_one_on_a_full_disk),
    };
    for (size_t i = 0; i < count_of(FLUSH_KINDS); i++)
        tests[PLAIN + i] = (struct CMUnitTest){FLUSH_KINDS[i].name, a_dropped_flush_is_found_out,
                                               rig_set_up, rig_tear_down, (void *)&FLUSH_KINDS[i]};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
