#include "dataplane/holdings.h"

#include <glib.h>

static int longest_waiting_first(const void *first, const void *second)
{
    const struct holder *a = *(struct holder *const *)first, *b = *(struct holder *const *)second;
    return (a->waiting_since_ns > b->waiting_since_ns) -
           (a->waiting_since_ns < b->waiting_since_ns);
}

static int largest_first(const void *first, const void *second)
{
    const struct holder *a = *(struct holder *const *)first, *b = *(struct holder *const *)second;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

/* Shedding goes somewhat below the limit, so that its cost is shared by many evictions. One holder
 * alone may pass the limit, so that every request within the other limits is served. */
static bool must_shed(const struct holdings *holdings, size_t largest_bytes)
{
    return holdings->bytes > holdings->limit_bytes - holdings->limit_bytes / 8 &&
           holdings->bytes > largest_bytes + holdings->limit_bytes / 2;
}

/* Leaves them a quarter of the limit, beside the one that may pass it. */
static void shed_waiting(struct holdings *holdings, GPtrArray *holders, struct holder *largest)
{
    size_t waiting_bytes = 0;
    for (guint i = 0; i < holders->len; i++) {
        const struct holder *holder = holders->pdata[i];
        waiting_bytes +=
            holder->waiting_since_ns != NEVER_NS && holder != largest ? holder->bytes : 0;
    }
    g_ptr_array_sort(holders, longest_waiting_first);
    for (guint i = 0;
         waiting_bytes > holdings->limit_bytes / 4 && must_shed(holdings, largest->bytes); i++) {
        struct holder *holder = holders->pdata[i];
        waiting_bytes -= holder != largest ? holder->bytes : 0;
        holdings->operations->evict(holder);
    }
}

static void shed_largest(struct holdings *holdings, GPtrArray *holders)
{
    g_ptr_array_sort(holders, largest_first);
    for (guint i = 0; i < holders->len; i++) {
        struct holder *holder = holders->pdata[i];
        if (!must_shed(holdings, holder->bytes))
            return;
        holdings->operations->evict(holder);
    }
}

static size_t next_shed_bytes(const struct holdings *holdings)
{
    return greatest(holdings->limit_bytes, holdings->bytes + holdings->limit_bytes / 8);
}

static void shed(struct task *task)
{
    struct holdings *holdings = container_of(task, struct holdings, shed_task);
    if (holdings->bytes <= holdings->limit_bytes)
        return;
    g_autoptr(GPtrArray) holders = g_ptr_array_new();
    struct holder *largest = NULL;
    list_for_each(link, &holdings->holders) {
        struct holder *holder = container_of(link, struct holder, link);
        holdings->operations->review(holder);
        if (holder->bytes > 0)
            g_ptr_array_add(holders, holder);
        if (!largest || holder->bytes > largest->bytes)
            largest = holder;
    }
    task_cancel(task);
    if (largest && must_shed(holdings, largest->bytes)) {
        shed_waiting(holdings, holders, largest);
        shed_largest(holdings, holders);
    }
    holdings->shed_at_bytes = next_shed_bytes(holdings);
}

void holdings_weigh(struct holdings *holdings)
{
    holdings->shed_at_bytes = least(holdings->shed_at_bytes, next_shed_bytes(holdings));
    if (holdings->bytes > holdings->shed_at_bytes)
        loop_run_next(holdings->loop, &holdings->shed_task);
}

void holdings_init(struct holdings *holdings, struct loop *loop, size_t limit_bytes,
                   const struct holder_operations *operations)
{
    *holdings =
        (struct holdings){.loop = loop, .operations = operations, .limit_bytes = limit_bytes};
    holdings->shed_at_bytes = limit_bytes;
    list_init(&holdings->holders);
    task_init(&holdings->shed_task, shed);
}

void holdings_join(struct holdings *holdings, struct holder *holder)
{
    list_append(&holdings->holders, &holder->link);
}

void holdings_leave(struct holdings *holdings, struct holder *holder)
{
    list_remove(&holder->link);
    holdings->bytes -= holder->bytes;
    holder->bytes = 0;
}
