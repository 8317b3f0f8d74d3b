/* The pool stands on DPDK's lock-free stack. With the default ring, a worker that lost its core in
 * the middle of a call would leave the others spinning.
 */
#include "dataplane/net/dpdk/pool.h"

#include <errno.h>
#include <rte_errno.h>

enum { CACHED_FOR_A_CORE = 256, OVERHEAD_BYTES = 512 };

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>

/* TSan cannot see into DPDK's library, so it is told that a free comes before the next use. */
static struct rte_mempool_ops unseen;

static int enqueue_seen(struct rte_mempool *pool, void *const *objects, unsigned count)
{
    __tsan_release(pool);
    return unseen.enqueue(pool, objects, count);
}

static int dequeue_seen(struct rte_mempool *pool, void **objects, unsigned count)
{
    int status = unseen.dequeue(pool, objects, count);
    __tsan_acquire(pool);
    return status;
}

static void show_to_sanitizer(struct rte_mempool_ops *operations)
{
    if (operations->enqueue == enqueue_seen)
        return;
    unseen = *operations;
    operations->enqueue = enqueue_seen;
    operations->dequeue = dequeue_seen;
}
#else
#define show_to_sanitizer(operations) ((void)0)
#endif

static uint32_t buffer_bytes(uint16_t mtu)
{
    /* NICs size their receive buffers in whole KiB. */
    uint32_t frame_bytes = RTE_ALIGN_CEIL(mtu + RTE_ETHER_MAX_VLAN_FRAME_LEN - RTE_ETHER_MTU, KIB);
    return RTE_PKTMBUF_HEADROOM + greatest(frame_bytes, (uint32_t)RTE_MBUF_DEFAULT_DATAROOM);
}

size_t pool_memory_bytes(uint32_t count, uint16_t mtu)
{
    return (size_t)count * (buffer_bytes(mtu) + OVERHEAD_BYTES);
}

static int fill(struct rte_mempool *pool, uint16_t mtu)
{
    int status = rte_mempool_set_ops_byname(pool, "lf_stack", NULL);
    if (status < 0)
        return status;
    show_to_sanitizer(rte_mempool_get_ops(pool->ops_index));
    struct rte_pktmbuf_pool_private layout = {.mbuf_data_room_size = buffer_bytes(mtu)};
    rte_pktmbuf_pool_init(pool, &layout);
    status = rte_mempool_populate_default(pool);
    if (status >= 0)
        rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
    return status;
}

struct rte_mempool *pool_new(const char *name, uint32_t count, uint16_t mtu, int socket,
                             struct error *error)
{
    /* Without huge pages there is no DMA, and no reason to give each mbuf a page of its own. */
    unsigned flags = rte_eal_has_hugepages() ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG;
    struct rte_mempool *pool = rte_mempool_create_empty(
        name, count, sizeof(struct rte_mbuf) + buffer_bytes(mtu), CACHED_FOR_A_CORE,
        sizeof(struct rte_pktmbuf_pool_private), socket, flags);
    int status = pool ? fill(pool, mtu) : -rte_errno;
    if (status >= 0)
        return pool;
    rte_mempool_free(pool);
    errno = -status;
    error_from_errno(error, "cannot set aside %zu MiB of DPDK's memory for frames",
                     pool_memory_bytes(count, mtu) / MIB);
    return NULL;
}
