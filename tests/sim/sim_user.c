/* The simulation's applications. They write slices of every size, of files and of memory. A slice's
 * bytes are wiped when it is let go, so one that is released too early arrives wrong.
 */
#include "common/memory.h"
#include "tests/sim/sim.h"

enum { PERIOD = 65537, LONGEST_SLICE = 64 * KIB, SLICES_IN_A_WRITE = 8, SOME_FILE = 99 };

struct bytes {
    struct shared shared;
    uint32_t length;
    uint8_t data[];
};

const uint8_t *sim_pattern(uint64_t offset)
{
    static uint8_t pattern[2 * PERIOD];
    static bool is_made;
    if (!is_made) {
        for (uint32_t i = 0; i < sizeof pattern; i++)
            pattern[i] = siphash(&(struct siphash_key){{0}}, i % PERIOD);
        is_made = true;
    }
    return pattern + offset % PERIOD;
}

static void destroy(struct shared *shared)
{
    struct bytes *bytes = container_of(shared, struct bytes, shared);
    explicit_bzero(bytes->data, bytes->length);
    free(bytes);
    sim.slices_alive--;
}

static void add_slice(struct sim_user *user, uint64_t offset)
{
    int longest = LONGEST_SLICE >> g_rand_int_range(sim.random, 0, 10);
    uint64_t wanted =
        user->sends_only_files ? LONGEST_SLICE : g_rand_int_range(sim.random, 1, longest);
    uint32_t length = least(wanted, user->to_send - offset);
    struct bytes *bytes = memory_alloc(sizeof *bytes + length);
    shared_init(&bytes->shared, destroy);
    bytes->length = length;
    memcpy(bytes->data, sim_pattern(offset), length);
    sim.slices_alive++;

    bool is_file = user->sends_only_files || g_rand_boolean(sim.random);
    struct slice slice = {&bytes->shared, bytes->data, length, is_file ? SOME_FILE : -1, 0};
    output_add_slice(&user->output, &slice);
    slice_release(&slice);
}

static void write_some(struct sim_user *user)
{
    struct output *output = &user->output;
    while (user->sent < user->to_send && !user->is_broken) {
        for (int i = 0; i < SLICES_IN_A_WRITE && user->sent + output_length(output) < user->to_send;
             i++)
            add_slice(user, user->sent + output_length(output));
        uint64_t offered = output_length(output);
        user->is_broken = !stream_send(user->stream, output);
        user->sent += offered - output_length(output);
        if (output_length(output) > 0)
            return;
    }
}

static void read_some(struct sim_user *user)
{
    static uint8_t bytes[LONGEST_SLICE];
    while (!user->is_paused) {
        size_t room =
            g_rand_int_range(sim.random, 1, sizeof bytes >> g_rand_int_range(sim.random, 0, 8));
        ssize_t count = stream_read(user->stream, bytes, room);
        user->has_ended |= count == STREAM_ENDED;
        user->is_broken |= count == STREAM_BROKEN;
        if (count <= 0)
            return;
        assert_in_range(count, 1, room);
        assert_int_equal(memcmp(bytes, sim_pattern(user->received), count), 0);
        user->received += count;
    }
}

void sim_serve(struct sim_user *user)
{
    bool is_ready = user->is_ready;
    user->is_ready = false;
    if (!is_ready || !user->stream)
        return;
    read_some(user);
    write_some(user);
    if (user->sent == user->to_send &&
        (user->closes_when_sent || (user->closes_at_end && user->has_ended)))
        sim_close(user);
}

static void note_ready(void *context)
{
    struct sim_user *user = context;
    assert_non_null(user->stream);
    user->is_ready = true;
}

struct sim_user *sim_add_user(int side, struct sim_user user, struct stream *stream)
{
    struct sim_user *added = memory_new(struct sim_user);
    *added = user;
    added->stream = stream;
    added->is_ready = true;
    stream->ready = note_ready;
    stream->context = added;
    g_ptr_array_add(sim.hosts[side].users, added);
    return added;
}

struct sim_user *sim_connect(int side, uint16_t port, struct sim_user user)
{
    struct error error;
    struct address peer = sim_address(SIM_ADDRESS(!side), port);
    struct stream *stream = tcp_connect(sim.hosts[side].stack, &peer, &error);
    assert_non_null(stream);
    return sim_add_user(side, user, stream);
}

struct sim_user *sim_open(struct sim_user client, struct sim_user server,
                          struct sim_user **accepted)
{
    GPtrArray *users = sim.hosts[SERVER].users;
    guint before = users->len;
    sim.hosts[SERVER].next_user = server;
    struct sim_user *user = sim_connect(CLIENT, SIM_PORT, client);
    sim_run_until(users->len > before, 60 * SECOND_NS);
    *accepted = users->pdata[before];
    return user;
}

void sim_wake(struct sim_user *user, uint64_t more)
{
    user->to_send += more;
    user->is_paused = false;
    user->is_ready = true;
}

void sim_close(struct sim_user *user)
{
    if (user->stream)
        stream_close(user->stream);
    user->stream = NULL;
    output_release(&user->output);
}
