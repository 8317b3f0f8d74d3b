/* Seeded property tests of the assignors. */
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include "control/groups/assignor.h"

#include <cmocka.h>

enum { SEEDS = 2000, MOST_TOPICS = 8, MOST_MEMBERS = 14, MOST_SIZE = 20 };
enum { MOST_PARTITIONS = MOST_TOPICS * MOST_SIZE };

struct world {
    struct assignor_task task;
    int32_t starts[MOST_TOPICS + 1];
    int32_t topics[MOST_MEMBERS][MOST_TOPICS];
    struct assignor_subscription subscriptions[MOST_MEMBERS];
    int32_t subscription_of[MOST_MEMBERS];
    int32_t owners[MOST_PARTITIONS], before[MOST_PARTITIONS];
    int32_t partition_count;
};

/* The previous owners are any members at all, or nobody. */
static void invent(struct world *world, int seed, bool is_equal)
{
    g_autoptr(GRand) noise = g_rand_new_with_seed(seed);
    struct assignor_task *task = &world->task;
    *world = (struct world){};
    *task = (struct assignor_task){.starts = world->starts,
                                   .topic_count = g_rand_int_range(noise, 0, MOST_TOPICS + 1),
                                   .subscriptions = world->subscriptions,
                                   .subscription_count =
                                       is_equal ? 1 : g_rand_int_range(noise, 1, MOST_MEMBERS),
                                   .subscription_of = world->subscription_of,
                                   .member_count = g_rand_int_range(noise, 1, MOST_MEMBERS),
                                   .owners = world->owners};
    for (int32_t topic = 0; topic < task->topic_count; topic++) {
        world->starts[topic + 1] = world->starts[topic] + g_rand_int_range(noise, 1, MOST_SIZE + 1);
        for (int32_t i = 0; i < task->subscription_count; i++)
            if (is_equal || g_rand_boolean(noise))
                world->topics[i][world->subscriptions[i].count++] = topic;
    }
    for (int32_t i = 0; i < MOST_MEMBERS; i++) {
        world->subscriptions[i].topics = world->topics[i];
        world->subscription_of[i] = g_rand_int_range(noise, 0, task->subscription_count);
    }
    world->partition_count = world->starts[task->topic_count];
    int32_t owning = g_rand_int_range(noise, 0, task->member_count + 1);
    for (int32_t i = 0; i < world->partition_count; i++)
        world->owners[i] = g_rand_int_range(noise, ASSIGNOR_NOBODY, owning);
}

/* Returns how many partitions were taken from an owner. */
static int32_t run(struct world *world,
                   void (*assignor)(const struct assignor_task *, struct arena *))
{
    memcpy(world->before, world->owners, sizeof world->owners);
    struct arena scratch = {};
    assignor(&world->task, &scratch);
    arena_release(&scratch);
    int32_t moved = 0;
    for (int32_t i = 0; i < world->partition_count; i++)
        moved += world->before[i] != ASSIGNOR_NOBODY && world->before[i] != world->owners[i];
    return moved;
}

static bool subscribes(const struct world *world, int32_t member, int32_t topic)
{
    struct assignor_subscription own = world->subscriptions[world->subscription_of[member]];
    for (int32_t i = 0; i < own.count; i++)
        if (own.topics[i] == topic)
            return true;
    return false;
}

static int32_t count_of_member(const int32_t *owners, int32_t first, int32_t end, int32_t member)
{
    int32_t count = 0;
    for (int32_t i = first; i < end; i++)
        count += owners[i] == member;
    return count;
}

/* Each partition is with a subscriber, if it has any, and none of those has two fewer: in all, or
 * of its topic. */
static void check_balance(const struct world *world, bool by_topic)
{
    for (int32_t topic = 0; topic < world->task.topic_count; topic++) {
        int32_t first = by_topic ? world->starts[topic] : 0;
        int32_t end = by_topic ? world->starts[topic + 1] : world->partition_count;
        int32_t fewest = INT32_MAX;
        for (int32_t member = 0; member < world->task.member_count; member++)
            if (subscribes(world, member, topic))
                fewest = least(fewest, count_of_member(world->owners, first, end, member));
        for (int32_t i = world->starts[topic]; i < world->starts[topic + 1]; i++) {
            int32_t owner = world->owners[i];
            assert_int_equal(owner == ASSIGNOR_NOBODY, fewest == INT32_MAX);
            if (owner == ASSIGNOR_NOBODY)
                continue;
            assert_true(owner < world->task.member_count && subscribes(world, owner, topic));
            assert_in_range(count_of_member(world->owners, first, end, owner), fewest, fewest + 1);
        }
    }
}

static void uniform_balances_any_subscriptions_and_then_moves_nothing(void **)
{
    struct world world;
    for (int seed = 0; seed < SEEDS; seed++) {
        invent(&world, seed, false);
        run(&world, assignor_uniform);
        check_balance(&world, false);
        assert_int_equal(run(&world, assignor_uniform), 0);
    }
}

static void uniform_moves_the_fewest_among_equal_subscribers(void **)
{
    struct world world;
    for (int seed = 0; seed < SEEDS; seed++) {
        invent(&world, seed, true);
        int32_t share = world.partition_count / world.task.member_count;
        int32_t extras = world.partition_count % world.task.member_count, fewest = 0;
        for (int32_t member = 0; member < world.task.member_count; member++) {
            int32_t surplus =
                count_of_member(world.owners, 0, world.partition_count, member) - share;
            if (surplus > 0)
                fewest += surplus - (extras-- > 0);
        }
        assert_int_equal(run(&world, assignor_uniform), fewest);
        check_balance(&world, false);
    }
}

/* What a newcomer gets must move. Little else should, though a chain of subscriptions may ask. */
static void uniform_moves_little_more_than_a_newcomers_share_among_differing_ones(void **)
{
    struct world world;
    int32_t moved = 0, given = 0;
    for (int seed = 0; seed < SEEDS; seed++) {
        invent(&world, seed, false);
        run(&world, assignor_uniform);
        int32_t newcomer = world.task.member_count++;
        moved += run(&world, assignor_uniform);
        given += count_of_member(world.owners, 0, world.partition_count, newcomer);
        check_balance(&world, false);
    }
    assert_in_range(moved, 1, given + given / 4);
}

static void uniform_gives_each_member_a_mix_of_the_topics(void **)
{
    int32_t owners[8] = {};
    struct assignor_subscription both = {(int32_t[]){0, 1}, 2};
    struct assignor_task task = {(int32_t[]){0, 4, 8}, 2, &both, 1, (int32_t[]){0, 0}, 2, owners};
    struct arena scratch = {};
    assignor_uniform(&task, &scratch);
    arena_release(&scratch);
    assert_memory_equal(owners, ((int32_t[]){0, 0, 1, 1, 0, 0, 1, 1}), sizeof owners);
}

/* Ranges that are even, in order and longest first depend only on the size and the subscribers. */
static void range_cuts_each_topic_evenly_in_order_with_the_longer_ranges_first(void **)
{
    struct world world;
    for (int seed = 0; seed < SEEDS; seed++) {
        invent(&world, seed, seed % 2);
        run(&world, assignor_range);
        check_balance(&world, true);
        for (int32_t topic = 0; topic < world.task.topic_count; topic++) {
            int32_t first = world.starts[topic], end = world.starts[topic + 1], last = INT32_MAX;
            for (int32_t i = first + 1; i < end; i++)
                assert_true(world.owners[i - 1] <= world.owners[i]);
            for (int32_t member = 0; member < world.task.member_count; member++) {
                if (!subscribes(&world, member, topic))
                    continue;
                int32_t length = count_of_member(world.owners, first, end, member);
                assert_true(length <= last);
                last = length;
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uniform_balances_any_subscriptions_and_then_moves_nothing),
        cmocka_unit_test(uniform_moves_the_fewest_among_equal_subscribers),
        cmocka_unit_test(uniform_moves_little_more_than_a_newcomers_share_among_differing_ones),
        cmocka_unit_test(uniform_gives_each_member_a_mix_of_the_topics),
        cmocka_unit_test(range_cuts_each_topic_evenly_in_order_with_the_longer_ranges_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
