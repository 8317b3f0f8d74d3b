#include "storage/producers.h"

#include <glib.h>

#include "common/memory.h"

enum { SLOTS_PER_PRODUCER = 2, SHRINK_DIVISOR = 4 };

/* A busy producer's point to itself. */
struct idle_link {
    uint32_t earlier, later;
};

static uint32_t pages_for(uint32_t count)
{
    return (count + PRODUCERS_IN_A_PAGE - 1) / PRODUCERS_IN_A_PAGE;
}

/* A small table has one short page. */
static size_t page_bytes(const struct producers *producers)
{
    return least(producers->capacity, (uint32_t)PRODUCERS_IN_A_PAGE) * sizeof(struct producer);
}

static void set_usage(struct producers *producers, struct producers_account usage)
{
    if (producers->account) {
        producers->account->bytes += usage.bytes - producers->own.bytes;
        producers->account->snapshot_bytes += usage.snapshot_bytes - producers->own.snapshot_bytes;
    }
    producers->own = usage;
}

static void count_bytes(struct producers *producers)
{
    struct producers_account usage = producers->own;
    usage.bytes =
        pages_for(producers->count) * page_bytes(producers) +
        producers->capacity * (SLOTS_PER_PRODUCER * sizeof(uint32_t) + sizeof(struct idle_link));
    set_usage(producers, usage);
}

void producers_charge_to(struct producers *producers, struct producers_account *account)
{
    struct producers_account usage = producers->own;
    set_usage(producers, (struct producers_account){});
    producers->account = account;
    set_usage(producers, usage);
}

static bool is_frozen(const struct producers *producers, uint32_t page)
{
    return page < producers->frozen_page_count &&
           producers->pages[page] == producers->frozen_pages[page];
}

static void let_go_of_page(struct producers *producers, uint32_t page)
{
    struct producers_account usage = producers->own;
    usage.snapshot_bytes += producers->frozen_page_bytes;
    if (is_frozen(producers, page))
        set_usage(producers, usage);
    else
        free(producers->pages[page]);
}

static void renew_page(struct producers *producers, uint32_t page)
{
    uint32_t count =
        least(producers->count - page * PRODUCERS_IN_A_PAGE, (uint32_t)PRODUCERS_IN_A_PAGE);
    struct producer *copy = memory_alloc(page_bytes(producers));
    memcpy(copy, producers->pages[page], count * sizeof *copy);
    let_go_of_page(producers, page);
    producers->pages[page] = copy;
}

static struct producer *writable(struct producers *producers, uint32_t place)
{
    if (is_frozen(producers, place / PRODUCERS_IN_A_PAGE))
        renew_page(producers, place / PRODUCERS_IN_A_PAGE);
    return (struct producer *)producers_at(producers, place);
}

static uint32_t slot_mask(const struct producers *producers)
{
    return producers->capacity * SLOTS_PER_PRODUCER - 1;
}

static uint32_t home_slot(const struct producers *producers, int64_t id)
{
    /* Clients choose the ids; the seed keeps them from choosing ones that collide. */
    uint64_t hash = ((uint64_t)id ^ producers->seed) * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ (hash >> 32)) * UINT64_C(0xbf58476d1ce4e5b9);
    return (hash >> 32) & slot_mask(producers);
}

/* The slot that holds `id`, or the free one where it belongs. */
static uint32_t *slot_for(const struct producers *producers, int64_t id)
{
    for (uint32_t i = home_slot(producers, id);; i++) {
        uint32_t *slot = &producers->slots[i & slot_mask(producers)];
        if (*slot == 0 || producers_at(producers, *slot - 1)->id == id)
            return slot;
    }
}

/* Later slots of its run move up, so that no look-up stops at the hole. */
static void free_slot(struct producers *producers, int64_t id)
{
    uint32_t *slots = producers->slots, mask = slot_mask(producers);
    uint32_t hole = slot_for(producers, id) - slots;
    for (uint32_t i = (hole + 1) & mask; slots[i] != 0; i = (i + 1) & mask) {
        uint32_t home = home_slot(producers, producers_at(producers, slots[i] - 1)->id);
        if (((i - home) & mask) >= ((i - hole) & mask)) {
            slots[hole] = slots[i];
            hole = i;
        }
    }
    slots[hole] = 0;
}

static void resize(struct producers *producers, uint32_t capacity)
{
    size_t old_page_bytes = page_bytes(producers);
    producers->capacity = capacity;
    producers->pages = memory_resize(producers->pages, pages_for(capacity), sizeof(void *));
    producers->links = memory_resize(producers->links, capacity + 1, sizeof *producers->links);
    if (producers->count == 0)
        producers->links[0] = (struct idle_link){};
    else if (page_bytes(producers) != old_page_bytes)
        renew_page(producers, 0);

    free(producers->slots);
    producers->slots = memory_zeroed(capacity, SLOTS_PER_PRODUCER * sizeof(uint32_t));
    arc4random_buf(&producers->seed, sizeof producers->seed);
    for (uint32_t place = 0; place < producers->count; place++) {
        uint32_t i = home_slot(producers, producers_at(producers, place)->id);
        while (producers->slots[i] != 0)
            i = (i + 1) & slot_mask(producers);
        producers->slots[i] = place + 1;
    }
}

const struct producer *producers_find(const struct producers *producers, int64_t id)
{
    if (id < 0 || producers->count == 0)
        return NULL;
    uint32_t number = *slot_for(producers, id);
    return number ? producers_at(producers, number - 1) : NULL;
}

static void unlink_idle(struct idle_link *links, uint32_t number)
{
    links[links[number].earlier].later = links[number].later;
    links[links[number].later].earlier = links[number].earlier;
    links[number] = (struct idle_link){number, number};
}

static void link_idle(struct idle_link *links, uint32_t number, uint32_t later)
{
    links[number] = (struct idle_link){links[later].earlier, later};
    links[links[later].earlier].later = number;
    links[later].earlier = number;
}

static uint32_t add(struct producers *producers, int64_t id)
{
    uint32_t place = producers->count, number = place + 1;
    if (place == producers->capacity)
        resize(producers, greatest(2 * place, 1U));
    if (place % PRODUCERS_IN_A_PAGE == 0)
        producers->pages[place / PRODUCERS_IN_A_PAGE] = memory_alloc(page_bytes(producers));
    *writable(producers, place) = producer_new(id);
    *slot_for(producers, id) = producers->count = number;
    producers->links[number] = (struct idle_link){number, number};
    count_bytes(producers);
    return number;
}

struct producer *producers_use(struct producers *producers, int64_t id, bool busy)
{
    uint32_t number = producers->count > 0 ? *slot_for(producers, id) : 0;
    if (number == 0)
        number = add(producers, id);
    if (busy || producers->links[0].earlier != number) {
        unlink_idle(producers->links, number);
        if (!busy)
            link_idle(producers->links, number, 0);
    }
    return writable(producers, number - 1);
}

static int compare_times(const void *left, const void *right, void *producers)
{
    int64_t a = producers_at(producers, *(const uint32_t *)left)->last_append_ms;
    int64_t b = producers_at(producers, *(const uint32_t *)right)->last_append_ms;
    return (a > b) - (a < b);
}

void producers_sort(struct producers *producers)
{
    g_autofree uint32_t *places = memory_resize(NULL, producers->count, sizeof *places);
    for (uint32_t i = 0; i < producers->count; i++)
        places[i] = i;
    qsort_r(places, producers->count, sizeof *places, compare_times, producers);
    for (uint32_t i = 0; i < producers->count; i++) {
        unlink_idle(producers->links, places[i] + 1);
        if (!producers_at(producers, places[i])->transaction)
            link_idle(producers->links, places[i] + 1, 0);
    }
}

const struct producer *producers_idlest(const struct producers *producers)
{
    uint32_t number = producers->count > 0 ? producers->links[0].later : 0;
    return number ? producers_at(producers, number - 1) : NULL;
}

/* Into the place of one that has gone. */
static void move_last(struct producers *producers, uint32_t number)
{
    uint32_t last = producers->count, later = producers->links[last].later;
    struct producer moved = *producers_at(producers, last - 1);
    *slot_for(producers, moved.id) = number;
    *writable(producers, number - 1) = moved;
    unlink_idle(producers->links, last);
    if (later != last)
        link_idle(producers->links, number, later);
}

void producers_forget_idlest(struct producers *producers)
{
    uint32_t number = producers->links[0].later;
    require(number != 0);
    free_slot(producers, producers_at(producers, number - 1)->id);
    unlink_idle(producers->links, number);
    if (number != producers->count)
        move_last(producers, number);
    if (--producers->count % PRODUCERS_IN_A_PAGE == 0)
        let_go_of_page(producers, producers->count / PRODUCERS_IN_A_PAGE);
    if (producers->count < producers->capacity / SHRINK_DIVISOR)
        resize(producers, producers->capacity / 2);
    count_bytes(producers);
}

struct producers producers_snapshot(struct producers *producers)
{
    require(producers->frozen_page_count == 0);
    if (producers->count == 0)
        return (struct producers){};
    producers->frozen_page_count = pages_for(producers->count);
    producers->frozen_page_bytes = page_bytes(producers);
    producers->frozen_pages =
        g_memdup2(producers->pages, producers->frozen_page_count * sizeof(void *));
    return (struct producers){
        .pages = producers->frozen_pages, .count = producers->count, .source = producers};
}

static void thaw(struct producers *producers)
{
    for (uint32_t page = 0; page < producers->frozen_page_count; page++)
        if (page >= pages_for(producers->count) || !is_frozen(producers, page))
            free(producers->frozen_pages[page]);
    g_clear_pointer(&producers->frozen_pages, g_free);
    producers->frozen_page_count = 0;
    set_usage(producers, (struct producers_account){.bytes = producers->own.bytes});
}

void producers_release(struct producers *producers)
{
    if (producers->source) {
        thaw(producers->source);
    } else {
        require(producers->frozen_page_count == 0 && !producers->account);
        for (uint32_t page = 0; page < pages_for(producers->count); page++)
            free(producers->pages[page]);
        free(producers->pages);
        free(producers->slots);
        free(producers->links);
    }
    *producers = (struct producers){};
}
