/* Tests of loading the broker's settings from a file and overrides. */
#include "common/settings/settings.h"
#include "common/settings/table.h"
#include "tests/unit/sandbox.h"

#include <arpa/inet.h>

#define PORT "dpdk.device=net_af_packet0,iface=v0\ndpdk.address=10.0.0.2/24\n"
#define ON_PORT PORT "listeners=PLAINTEXT://10.0.0.2:9092\n"

static struct settings *settings;
static struct settings_report report;

static void load(const char *text, const char *override)
{
    g_clear_pointer(&settings, settings_free);
    settings_report_release(&report);
    sandbox_write("f", text);
    settings = settings_load("f", &override, override != NULL, &report);
}

static void assert_loads(const char *text)
{
    load(text, NULL);
    assert_string_equal(report.problems.count ? report.problems.lines[0] : "", "");
    assert_non_null(settings);
}

static void assert_problem(const char *text, const char *problem)
{
    load(text, NULL);
    assert_null(settings);
    assert_contains(report.problems.lines[0], problem);
    assert_int_equal(report.problems.count, 1);
}

static int notes_with(const char *part)
{
    int count = 0;
    for (int i = 0; i < report.notes.count; i++)
        count += strstr(report.notes.lines[i], part) != NULL;
    return count;
}

static void assert_listener(int index, const char *expected)
{
    const struct listener_settings *listener = &settings->listeners[index];
    g_autofree char *found =
        g_strdup_printf("%s %s %d as %s %d", listener->name, listener->host, listener->port,
                        listener->advertised_host, listener->advertised_port);
    assert_string_equal(found, expected);
}

static void the_defaults_are_a_broker_on_loopback(void **)
{
    assert_loads("");
    assert_int_equal(settings->listener_count, 1);
    assert_listener(0, "PLAINTEXT 127.0.0.1 9092 as 127.0.0.1 9092");
    assert_string_equal(settings->data_folders[0], "./data");
    assert_int_equal(settings->node_id, 1);
    assert_int_equal(settings->worker_spin_us, 1000);
    assert_int_equal(settings->checkpoint_interval_ms, 5000);
    assert_true(settings->auto_create_topics && settings->delete_topics);
    assert_null(settings->dpdk.device);
    assert_null(settings->rack);
}

static void each_value_reaches_its_field(void **)
{
    assert_loads("broker.id=7\nbroker.rack=r1 \nlog.dir=/a b\nsocket.listen.backlog.size=+8\n"
                 "max.connections=09\nconnections.max.idle.ms=10\nsocket.request.max.bytes=11\n"
                 "fetch.max.bytes=1200\nauto.create.topics.enable=FALSE\nnum.partitions=13\n"
                 "default.replication.factor=14\nproducer.id.expiration.ms=15\n"
                 "log.flush.offset.checkpoint.interval.ms=16\nworker.spin.us=0\n");
    const int64_t found[] = {settings->node_id,
                             settings->listen_backlog,
                             settings->max_connections,
                             settings->connection_idle_ms,
                             settings->max_request_bytes,
                             settings->max_fetch_bytes,
                             settings->auto_create_topics,
                             settings->delete_topics,
                             settings->default_partitions,
                             settings->default_replication_factor,
                             settings->producer_expiry_ms,
                             settings->checkpoint_interval_ms,
                             settings->worker_spin_us};
    const int64_t expected[] = {7, 8, 9, 10, 11, 1200, 0, 1, 13, 14, 15, 16, 0};
    assert_memory_equal(found, expected, sizeof expected);
    assert_string_equal(settings->rack, "r1");
    assert_string_equal(settings->data_folders[0], "/a b");
    assert_loads("connections.max.idle.ms=9223372036854775807\nbroker.id=-1");
    assert_int_equal(settings->connection_idle_ms, -1);
    assert_int_equal(settings->node_id, 1);
}

static void the_last_value_wins_and_a_repeat_in_the_file_is_noted(void **)
{
    load("num.partitions=x\nnum.partitions=3\nnode.id=4\n", "node.id = 5");
    assert_int_equal(settings->default_partitions, 3);
    assert_int_equal(settings->node_id, 5);
    assert_int_equal(notes_with("f:2: num.partitions: replaces the value at f:1"), 1);
    assert_int_equal(notes_with("node.id"), 0);
}

static void every_problem_is_listed_with_its_place(void **)
{
    load("#\nlog.retention.hour=1\nnum.partitions=0\nlisteners=9092\n", "node.id");
    assert_int_equal(report.problems.count, 4);
    assert_string_equal(report.problems.lines[0],
                        "--override: expected key=value, not \"node.id\"");
    assert_string_equal(
        report.problems.lines[1],
        "f:2: unknown setting \"log.retention.hour\"; did you mean \"log.retention.hours\"?");
    assert_string_equal(report.problems.lines[2],
                        "f:3: num.partitions: expected a whole number from 1 to 10000, not \"0\"");
    assert_contains(report.problems.lines[3], "f:4: listeners: expected NAME://host:port");
}

static void some_other_kind_of_file_gets_a_bounded_list(void **)
{
    g_autoptr(GString) text = g_string_new("");
    for (int i = 0; i < 1000; i++)
        g_string_append_printf(text, "k%d\n", i);
    load(text->str, NULL);
    assert_int_equal(report.problems.count, 201);
    assert_contains(report.problems.lines[200], "too many problems");
}

static void a_wrong_value_is_never_guessed_at(void **)
{
    assert_problem("retention.ms=1", "did you mean \"log.retention.ms\"?");
    assert_problem("port=9092", "Kafka 4 does not have it either");
    assert_problem("log.message.format.version=2.8", "Kafka 4 does not have it either");
    assert_problem("NUM_PARTITIONS=1", "did you mean \"num.partitions\"?");
    assert_problem("num.partitions=1,000", "expected a whole number");
    assert_problem("num.partitions=2147483648", "expected a whole number");
    assert_problem("num.partitions=", "expected a whole number");
    assert_problem("delete.topic.enable=yes", "expected true or false");
    assert_problem("log.cleaner.min.cleanable.ratio=0,5", "expected a number from 0 to 1");
    assert_problem("log.durability=fsync", "expected one of disk, replica");
    assert_problem("log.dirs=\"/a\"", "quotes");
    assert_problem("controller.quorum.voters='1@a:1'", "quotes");
    assert_problem("log.dirs=/a # fast disk", "comment");
    assert_problem("log.dirs=~/a", "not expanded");
    assert_problem("log.dirs=D:\\temp", "backslash");
    assert_problem("log.dirs=,", "expected a folder");
    assert_problem("node.id=1\nbroker.id=2", "f:2: broker.id: differs from node.id");
    assert_problem("log.cleaner.min.compaction.lag.ms=2\nlog.cleaner.max.compaction.lag.ms=1",
                   "must not exceed");
}

static void security_and_durability_settings_are_refused_by_name(void **)
{
    static const char *const lines[] = {"ssl.client.auth=required",
                                        "sasl.enabled.mechanisms=PLAIN",
                                        "authorizer.class.name=a.B",
                                        "super.users=User:a",
                                        "max.connections.per.ip=1",
                                        "etcd.endpoints=a:1",
                                        "metrics.listener=:1",
                                        "dpdk.vlan=1",
                                        "dpdk.allow=10.0.0.0/8",
                                        "remote.log.storage.system.enable=true",
                                        "listener.name.a.ssl.keystore.location=/k",
                                        "listener.name.a.plain.sasl.jaas.config=x",
                                        "listener.name.a.max.connections=1",
                                        "listener.name.=1",
                                        "rsm.config.x=1",
                                        "zookeeper.connect=a:1"};
    for (size_t i = 0; i < count_of(lines); i++) {
        assert_problem(lines[i], "refused, since");
        assert_memory_equal(report.problems.lines[0] + strlen("f:1: "), lines[i],
                            strcspn(lines[i], "="));
    }
    assert_problem("ssl.key.password=hunter2", "refused");
    assert_null(strstr(report.problems.lines[0], "hunter2"));
    assert_loads("ssl.client.auth=NONE\nssl.keystore.location=\ncompression.type=Producer\n"
                 "ssl.enabled.protocols=TLSv1.2, TLSv1.3\nlistener.name.a.num.network.threads=2");
}

static void every_default_in_the_table_is_accepted_when_written_out(void **)
{
    g_autoptr(GString) text = g_string_new("");
    for (struct table_row row = {}; table_next(&row);) {
        const struct setting *setting = row.setting;
        if (setting->name)
            g_string_append_printf(text, "%s=%s\n", setting->name,
                                   setting->fallback ? setting->fallback : "");
    }
    assert_loads(text->str);
    assert_int_equal(notes_with("replaces"), 0);
}

static void a_single_kraft_node_of_kafka_starts_with_one_note_a_kind(void **)
{
    assert_loads("process.roles=broker,controller\nnode.id=1\n"
                 "controller.quorum.voters=1@localhost:9093\n"
                 "controller.quorum.bootstrap.servers=localhost:9093\n"
                 "listeners=PLAINTEXT://:9092,CONTROLLER://:9093\n"
                 "advertised.listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093\n"
                 "inter.broker.listener.name=PLAINTEXT\ncontroller.listener.names=CONTROLLER\n"
                 "listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL\n"
                 "num.network.threads=3\nsocket.send.buffer.bytes=102400\n"
                 "offsets.topic.replication.factor=1\ntransaction.state.log.min.isr=1\n"
                 "log.retention.hours=168\nlog.retention.check.interval.ms=300000\n");
    assert_int_equal(settings->listener_count, 1);
    assert_listener(0, "PLAINTEXT  9092 as localhost 9092");
    assert_int_equal(notes_with("replicates nothing: inter.broker.listener.name, offsets."), 1);
    assert_int_equal(notes_with("num.network.threads, socket.send.buffer.bytes"), 1);
    assert_int_equal(notes_with("CONTROLLER is KRaft's, and is not bound"), 1);
}

static void settings_that_describe_several_nodes_stop_the_start(void **)
{
    assert_problem("process.roles=broker", "one node");
    assert_problem("process.roles=controller", "one node");
    assert_problem("controller.quorum.voters=1@a:1,2@b:1", "one node");
    assert_problem("controller.quorum.voters=11@a:1", "one node");
    assert_problem("controller.quorum.bootstrap.servers=a:1,b:1", "one node");
}

static void each_listener_is_matched_to_what_it_advertises(void **)
{
    assert_loads("listeners=in://[::1]:0, OUT://0.0.0.0:9093, ANY://[::]:0\n"
                 "listener.security.protocol.map=IN:plaintext, out : PLAINTEXT, ANY:PLAINTEXT\n"
                 "advertised.listeners=OUT://broker.example:19093");
    assert_int_equal(settings->listener_count, 3);
    assert_listener(0, "IN ::1 0 as ::1 0");
    assert_listener(1, "OUT 0.0.0.0 9093 as broker.example 19093");
    assert_string_equal(settings->listeners[2].advertised_host, g_get_host_name());
    assert_loads("advertised.listeners=PLAINTEXT://broker.example:9092");
    assert_int_equal(notes_with("only clients on this machine"), 1);
}

static void a_listener_that_cannot_work_is_explained(void **)
{
    assert_problem("listeners=SSL://:9093", "SSL uses SSL, which is refused");
    assert_problem("listener.security.protocol.map=PLAINTEXT:SASL_SSL", "refused");
    assert_problem("listeners=A://:1", "add A:PLAINTEXT");
    assert_problem("listeners=PLAINTEXT://::1:9092", "expected NAME://host:port");
    assert_problem("listeners=PLAINTEXT://a:65536", "expected NAME://host:port");
    assert_problem("listeners=PLAINTEXT://\xff:1", "expected NAME://host:port");
    assert_problem("listeners=PLAINTEXT://a:1,PLAINTEXT://b:2", "two are named PLAINTEXT");
    assert_problem("listeners=", "none is for clients");
    assert_problem("listeners=a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a", "at most 16");
    assert_problem(
        "listeners=A://:1,B://:1\nlistener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT",
        "share port 1");
    assert_problem("listener.security.protocol.map=PLAINTEXT:SSL,PLAINTEXT:PLAINTEXT", "twice");
    assert_problem("advertised.listeners=PLAINTEXT://0.0.0.0:1", "cannot connect to 0.0.0.0");
    assert_problem("advertised.listeners=PLAINTEXT://[::]:1", "cannot connect to ::");
    assert_problem("advertised.listeners=B://b:1", "no listener named B");
}

static void the_dpdk_settings_are_checked_against_each_other(void **)
{
    assert_loads(ON_PORT "dpdk.gateway=10.0.0.1\ndpdk.mtu=9000");
    assert_string_equal(settings->dpdk.device, "net_af_packet0,iface=v0");
    assert_int_equal(ntohl(settings->dpdk.address.s_addr), 0x0a000002);
    assert_int_equal(ntohl(settings->dpdk.gateway.s_addr), 0x0a000001);
    assert_int_equal(settings->dpdk.prefix_length, 24);
    assert_int_equal(settings->dpdk.mtu, 9000);
    assert_true(settings->listeners[0].on_dpdk_port);
    assert_int_equal(settings->worker_spin_us, SETTINGS_SPIN_FOR_EVER);

    assert_problem(PORT, "f:2: dpdk.address: no listener is on this address");
    assert_problem(PORT "listeners=PLAINTEXT://10.0.0.2:0", "cannot be 0");
    assert_problem(ON_PORT "dpdk.gateway=10.0.1.1", "in the port's subnet");
    assert_problem(ON_PORT "dpdk.gateway=10.0.0.2", "another address");
    assert_problem(ON_PORT "dpdk.address=10.0.0.2", "address and prefix");
    assert_problem("dpdk.device=0000:3b:00.0", "needs dpdk.address");
    assert_problem("dpdk.mtu=9000", "set dpdk.device too");
}

static void the_cleaner_and_the_folders_get_their_fields(void **)
{
    assert_loads("log.dirs=/a, /b,/a\nlog.cleaner.threads=3\nlog.cleaner.backoff.ms=" LONGEST);
    assert_int_equal(settings->data_folder_count, 2);
    assert_string_equal(settings->data_folders[1], "/b");
    assert_int_equal(settings->cleaner.threads, 3);
    assert_in_range(settings->cleaner.backoff_ms, INT32_MAX, INT64_MAX / 2000000);
    assert_loads("log.cleaner.threads=3\nlog.cleaner.enable=false");
    assert_int_equal(settings->cleaner.threads, 0);
    assert_problem("log.cleaner.io.max.bytes.per.second=0", "from 1");
}

static void the_settings_of_groups_are_checked_against_each_other(void **)
{
    assert_loads("group.coordinator.rebalance.protocols=classic\noffsets.retention.minutes=2\n"
                 "group.consumer.assignors=range\ngroup.consumer.migration.policy=UPGRADE");
    const struct consumer_group_settings *groups = &settings->consumer_groups;
    assert_true(!groups->enabled && groups->may_upgrade && !groups->may_downgrade);
    assert_int_equal(groups->assignor_count, 1);
    assert_int_equal(settings->offsets.retention_ms, 120000);

    assert_problem("group.coordinator.rebalance.protocols=consumer", "classic cannot be");
    assert_problem("group.consumer.assignors=", "expected uniform");
    assert_problem("group.consumer.session.timeout.ms=44999", "under group.consumer.min.session");
    assert_problem("group.consumer.heartbeat.interval.ms=15001", "exceed group.consumer.max.heart");
    assert_problem(
        "group.consumer.min.session.timeout.ms=1\ngroup.consumer.session.timeout.ms=5000",
        "must be under group.consumer.session.timeout.ms");
    assert_problem("group.max.session.timeout.ms=5999", "must not exceed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sandbox_test(the_defaults_are_a_broker_on_loopback),
        sandbox_test(each_value_reaches_its_field),
        sandbox_test(the_last_value_wins_and_a_repeat_in_the_file_is_noted),
        sandbox_test(every_problem_is_listed_with_its_place),
        sandbox_test(some_other_kind_of_file_gets_a_bounded_list),
        sandbox_test(a_wrong_value_is_never_guessed_at),
        sandbox_test(security_and_durability_settings_are_refused_by_name),
        sandbox_test(every_default_in_the_table_is_accepted_when_written_out),
        sandbox_test(a_single_kraft_node_of_kafka_starts_with_one_note_a_kind),
        sandbox_test(settings_that_describe_several_nodes_stop_the_start),
        sandbox_test(each_listener_is_matched_to_what_it_advertises),
        sandbox_test(a_listener_that_cannot_work_is_explained),
        sandbox_test(the_dpdk_settings_are_checked_against_each_other),
        sandbox_test(the_cleaner_and_the_folders_get_their_fields),
        sandbox_test(the_settings_of_groups_are_checked_against_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
