/* Tests of a topic's settings over the broker's. */
#include "common/settings/descriptions.h"
#include "tests/unit/sandbox.h"

#define OVERRIDES(...)                            \
    (const struct topic_override[]){__VA_ARGS__}, \
        (int)count_of(((const struct topic_override[]){__VA_ARGS__}))

static struct settings *settings;
static struct topic_config config;
static struct error error;

static void load(const char *lines)
{
    g_clear_pointer(&settings, settings_free);
    g_auto(GStrv) overrides = g_strsplit(lines, " ", -1);
    struct settings_report report;
    settings =
        settings_load(NULL, (const char **)overrides, (int)g_strv_length(overrides), &report);
    assert_non_null(settings);
    settings_report_release(&report);
}

static void assert_invalid(const char *name, const char *value, const char *cause)
{
    assert_int_equal(topic_config_make(&config, settings, OVERRIDES({name, value}), &error), -1);
    assert_contains(error.text, name);
    assert_contains(error.text, cause);
}

static void a_topic_has_the_defaults_of_kafka_but_waits_for_the_disk(void **)
{
    load("");
    assert_int_equal(topic_config_make(&config, settings, NULL, 0, &error), 0);
    assert_int_equal(config.segment_bytes, GIB);
    assert_int_equal(config.segment_ms, 604800000);
    assert_int_equal(config.max_message_bytes, 1048588);
    assert_int_equal(config.timestamp_before_max_ms, INT64_MAX);
    assert_int_equal(config.timestamp_after_max_ms, 3600000);
    assert_true(config.durable && !config.compact && !config.log_append_time);
}

static void the_finest_synonym_that_is_set_wins(void **)
{
    load("log.roll.ms=5 log.roll.hours=1 log.roll.jitter.hours=2 "
         "log.message.timestamp.type=logappendtime");
    assert_int_equal(topic_config_make(&config, settings, NULL, 0, &error), 0);
    assert_int_equal(config.segment_ms, 5);
    assert_int_equal(config.segment_jitter_ms, 7200000);
    assert_true(config.log_append_time);
}

static void a_topic_overrides_the_broker(void **)
{
    load("log.segment.bytes=2000000 message.max.bytes=77");
    assert_int_equal(
        topic_config_make(&config, settings,
                          OVERRIDES({"segment.bytes", " 1048576 "}, {"durability", "replica"},
                                    {"cleanup.policy", "delete, compact"},
                                    {"min.insync.replicas", "2"}, {"index.interval.bytes", "0"},
                                    {"compression.type", "producer"}),
                          &error),
        0);
    assert_int_equal(config.segment_bytes, MIB);
    assert_int_equal(config.max_message_bytes, 77);
    assert_int_equal(config.index_interval_bytes, 0);
    assert_true(!config.durable && config.compact);
}

static void an_invalid_override_names_its_key_and_the_cause(void **)
{
    load("log.cleaner.max.compaction.lag.ms=10");
    assert_invalid("segment.byte", "1", "did you mean \"segment.bytes\"?");
    assert_invalid("log.roll.ms", "1", "did you mean \"segment.ms\"?");
    assert_invalid("segment.bytes", "1048575", "from 1048576");
    assert_invalid("segment.ms", NULL, "null");
    assert_invalid("retention.ms", "-2", "from -1");
    assert_invalid("min.cleanable.dirty.ratio", "NaN", "from 0 to 1");
    assert_invalid("compression.gzip.level", "0", "not 0");
    assert_invalid("cleanup.policy", "compact,keep", "any of compact, delete");
    assert_invalid("cleanup.policy", "compact,", "any of compact, delete");
    assert_invalid("message.timestamp.type", "createtime", "one of CreateTime");
    assert_invalid("min.compaction.lag.ms", "11", "must not exceed");
    assert_invalid("flush.messages", "0", "from 1");
    assert_invalid("compression.type", "none", "one of uncompressed");
    assert_invalid("remote.storage.enable", "true", "refused");
}

static void the_list_gives_every_key_its_value_and_source(void **)
{
    load("log.retention.hours=1 log.retention.minutes=-5");
    struct arena arena = {};
    int count;
    struct setting_description *list =
        descriptions_of_topic(settings, OVERRIDES({"preallocate", "TRUE"}), &arena, &count);
    g_autoptr(GString) text = g_string_new("");
    for (int i = 0; i < count; i++)
        g_string_append_printf(text, " %s=%s:%d", list[i].name, list[i].value, list[i].source);
    assert_int_equal(count, 38);
    assert_string_equal(list[0].name, "cleanup.policy");
    assert_contains(text->str, " preallocate=true:1");
    assert_contains(text->str, " retention.ms=-1:4");
    assert_contains(text->str, " segment.bytes=1073741824:5");
    arena_release(&arena);
}

static void overrides_without_effect_get_a_note(void **)
{
    struct arena arena = {};
    assert_null(topic_config_note(OVERRIDES({"segment.ms", "1"}), &arena));
    assert_string_equal(
        topic_config_note(
            OVERRIDES({"segment.ms", "1"}, {"unclean.leader.election.enable", "true"}), &arena),
        "unclean.leader.election.enable is without effect in this version, since one node "
        "replicates nothing");
    arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_topic_has_the_defaults_of_kafka_but_waits_for_the_disk),
        cmocka_unit_test(the_finest_synonym_that_is_set_wins),
        cmocka_unit_test(a_topic_overrides_the_broker),
        cmocka_unit_test(an_invalid_override_names_its_key_and_the_cause),
        cmocka_unit_test(the_list_gives_every_key_its_value_and_source),
        cmocka_unit_test(overrides_without_effect_get_a_note),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
