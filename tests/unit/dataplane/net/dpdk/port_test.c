/* Two ports on the ends of a veth pair, in a network namespace that the test makes for itself. One
 * thread plays all of their workers in turn.
 */
#include "dataplane/net/dpdk/port.h"

#include <arpa/inet.h>
#include <string.h>
#include <unistd.h>

#include "tests/sim/sim.h"

enum { WORKERS = 3, STREAMS = 48, BYTES = 60 * KIB, TCP_PORT = 9092, SOME_FILE = 99 };

struct worker {
    struct port_queue *queue;
    struct timers timers;
    struct acceptor acceptor;
    int accepted;
};

static struct shared file;

static struct port_options options_for(const char *device, const char *address)
{
    return (struct port_options){device, {inet_addr(address)}, 24, {0}, 1500, WORKERS};
}

static void answer(struct acceptor *acceptor, struct stream *stream)
{
    container_of(acceptor, struct worker, acceptor)->accepted++;
    struct slice slice = {&file, sim_pattern(0), BYTES, SOME_FILE, 0};
    assert_int_equal(stream_write(stream, &slice, 1), BYTES);
    stream_close(stream);
}

static struct port *open_and_join(struct port_options options, struct worker *workers)
{
    struct error error;
    struct port *port = port_open(&options, &error);
    if (!port)
        fail_msg("%s", error.text);
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = (struct worker){.acceptor = {answer}};
        workers[i].queue = port_join(port, i, &workers[i].timers);
        port_listen(workers[i].queue, TCP_PORT, &workers[i].acceptor);
    }
    return port;
}

static void take_turns(struct worker *workers)
{
    for (int i = 0; i < WORKERS; i++) {
        uint64_t now_ns = clock_now_ns();
        port_poll(workers[i].queue, now_ns);
        timers_run(&workers[i].timers, now_ns);
        port_flush(workers[i].queue, now_ns);
    }
}

static void leave_and_close(struct port *port, struct worker *workers)
{
    for (int i = 0; i < WORKERS; i++) {
        port_leave(workers[i].queue);
        timers_release(&workers[i].timers);
    }
    port_close(port);
}

static void download(const char *server_device, const char *client_device)
{
    struct worker servers[WORKERS];
    struct worker clients[WORKERS];
    shared_init(&file, NULL);
    struct port *server = open_and_join(options_for(server_device, "10.0.0.1"), servers);
    struct port *client = open_and_join(options_for(client_device, "10.0.0.2"), clients);
    struct address address = sim_address(ntohl(inet_addr("10.0.0.1")), TCP_PORT);
    uint64_t give_up_ns = clock_now_ns() + 60 * SECOND_NS;
    for (int i = 0; i < STREAMS; i++) {
        struct error error;
        struct stream *stream = port_connect(clients[i % WORKERS].queue, &address, &error);
        static uint8_t bytes[BYTES + 1];
        size_t length = 0;
        for (ssize_t count = 0; count != STREAM_ENDED;) {
            assert_true(count >= 0 && clock_now_ns() < give_up_ns);
            length += count;
            take_turns(servers);
            take_turns(clients);
            count = stream_read(stream, bytes + length, sizeof bytes - length);
        }
        assert_int_equal(length, BYTES);
        assert_int_equal(memcmp(bytes, sim_pattern(0), BYTES), 0);
        stream_close(stream);
    }
    for (int i = 0; i < WORKERS; i++)
        assert_true(servers[i].accepted > 0);
    leave_and_close(server, servers);
    leave_and_close(client, clients);
    assert_int_equal(file.references, 1);
}

static void workers_share_a_single_queue(void **)
{
    download("net_af_packet0,iface=v0,framecnt=512", "net_af_packet1,iface=v1,framecnt=512");
}

static void frames_reach_their_worker_when_the_driver_hashes_otherwise(void **)
{
    download("net_af_packet0,iface=v0,qpairs=2,framecnt=256",
             "net_af_packet1,iface=v1,qpairs=3,framecnt=256");
}

static void expect_failure(struct port_options options, const char *cause)
{
    struct error error;
    assert_null(port_open(&options, &error));
    if (!strstr(error.text, options.device) || !strstr(error.text, cause))
        fail_msg("\"%s\" is not in \"%s\"", cause, error.text);
}

static void a_failure_to_open_names_its_cause(void **)
{
    const char *const cases[][2] = {
        {"net_af_packet0,iface=v9", "there is no interface \"v9\""},
        {"net_af_packet0", "add \",iface=NAME\""},
        {"net_af_packet0,iface=lo", "ip link set lo up"},
        {"net_af_packet0,iface=v0,qpairs=4,framecnt=64", "lower qpairs"},
        {"net_nonsense0", "check its name"},
    };
    for (size_t i = 0; i < count_of(cases); i++)
        expect_failure(options_for(cases[i][0], "10.0.0.1"), cases[i][1]);

    struct port_options options = options_for("net_af_packet0,iface=v0", "10.0.0.1");
    options.mtu = 9000;
    expect_failure(options, "v0 has an MTU of 4000");
    options.mtu = 4000;
    expect_failure(options, "the driver takes at most");
    options.mtu = 1500;
    options.gateway.s_addr = inet_addr("10.0.1.1");
    expect_failure(options, "dpdk.gateway 10.0.1.1 is not another host in the subnet");
}

static int start_eal(void **)
{
    struct port_options options = options_for("", "10.0.0.1");
    sim_start_eal(2 * port_memory_bytes(&options));
    return 0;
}

int main(int count, char **arguments)
{
    if (count == 1) {
        execlp("unshare", "unshare", "-Urn", "sh", "-ec",
               "PATH=$PATH:/usr/sbin; ip link add v0 mtu 4000 up type veth peer name v1;"
               "ip link set v1 up; exec \"$0\" inside",
               arguments[0], NULL);
        return 1;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(workers_share_a_single_queue),
        cmocka_unit_test(frames_reach_their_worker_when_the_driver_hashes_otherwise),
        cmocka_unit_test(a_failure_to_open_names_its_cause),
    };
    return cmocka_run_group_tests(tests, start_eal, NULL);
}
