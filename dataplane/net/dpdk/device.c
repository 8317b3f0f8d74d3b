#include "dataplane/net/dpdk/device.h"

#include <errno.h>
#include <net/if.h>
#include <rte_dev.h>
#include <rte_ethdev.h>
#include <rte_kvargs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "dataplane/net/dpdk/stack.h"

enum {
    DESCRIPTORS = 1024,
    ARGUMENTS_BYTES = 1024,
    AF_PACKET_OWN_FRAMES = 512,
    AF_PACKET_WANTED_FRAMES = 4096,
    /* Two frames share a block, in each of the two rings. */
    AF_PACKET_BLOCK_FRAMES = 2,
    AF_PACKET_BLOCK_BYTES = 2 * 4 * KIB,
};

#define AF_PACKET_DRIVER "net_af_packet"

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool borrows_interface(const char *device)
{
    return starts_with(device, AF_PACKET_DRIVER) || starts_with(device, "net_af_xdp");
}

static int check_interface(int fd, const char *name, uint16_t mtu, struct error *error)
{
    struct ifreq request = {};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    if (strlen(name) >= sizeof request.ifr_name || ioctl(fd, SIOCGIFMTU, &request) < 0)
        return error_set(error, "there is no interface \"%s\"; \"ip link\" lists them", name);
    if (request.ifr_mtu < mtu)
        return error_set(error, "dpdk.mtu is %u, but %s has an MTU of %d; lower dpdk.mtu", mtu,
                         name, request.ifr_mtu);
    if (ioctl(fd, SIOCGIFFLAGS, &request) < 0 || !(request.ifr_flags & IFF_UP))
        return error_set(error, "%s is down; run \"ip link set %s up\"", name, name);
    return 0;
}

/* Drivers that borrow a kernel interface all fail alike, so the usual causes are looked for first.
 */
static int check_borrowed(const struct port_options *options, struct error *error)
{
    if (!borrows_interface(options->device))
        return 0;
    const char *comma = strchr(options->device, ',');
    struct rte_kvargs *arguments = rte_kvargs_parse(comma ? comma + 1 : "", NULL);
    const char *name = rte_kvargs_get(arguments, "iface");
    int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    int status;
    if (!name)
        status = error_set(error, "it names no interface; add \",iface=NAME\"");
    else if (fd < 0)
        status =
            error_set(error, "cannot open a packet socket: %s; run as root or with CAP_NET_RAW",
                      strerror(errno));
    else
        status = check_interface(fd, name, options->mtu, error);
    if (fd >= 0)
        close(fd);
    rte_kvargs_free(arguments);
    return status;
}

/* af_packet's own ring is less than one window, and overflows whenever a worker is late. Unless the
 * user has shaped it, it gets what the limit on locked memory allows. 0 leaves it alone. */
static unsigned af_packet_frames(const char *device)
{
    struct rlimit locked;
    if (!starts_with(device, AF_PACKET_DRIVER) || strstr(device, ",frame") ||
        strstr(device, ",qpairs") || getrlimit(RLIMIT_MEMLOCK, &locked) < 0)
        return 0;
    rlim_t allowed = locked.rlim_cur / AF_PACKET_BLOCK_BYTES * AF_PACKET_BLOCK_FRAMES;
    return allowed > AF_PACKET_OWN_FRAMES ? least(allowed, (rlim_t)AF_PACKET_WANTED_FRAMES) : 0;
}

static int attach(struct device *device, const char *given, struct error *error)
{
    char name[RTE_ETH_NAME_MAX_LEN];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(given, ","), given);
    if (rte_eth_dev_get_port_by_name(name, &device->id) == 0)
        return 0;

    char arguments[ARGUMENTS_BYTES];
    unsigned frames = af_packet_frames(given);
    int length = frames ? snprintf(arguments, sizeof arguments, "%s,framecnt=%u", given, frames)
                        : snprintf(arguments, sizeof arguments, "%s", given);
    if (length >= ARGUMENTS_BYTES)
        return error_set(error, "its arguments are too long");
    if (rte_dev_probe(arguments) == 0 && rte_eth_dev_get_port_by_name(name, &device->id) == 0)
        return 0;
    return error_set(error, "DPDK cannot attach it; check its name and arguments%s",
                     borrows_interface(name) ? ", and that \"ulimit -l\" has room for its rings"
                                             : "");
}

/* A NIC could only read a file's pages if they were mapped for its DMA. */
static bool reads_with_cpu(const char *driver)
{
    static const char *const drivers[] = {AF_PACKET_DRIVER, "net_memif", "net_tap"};
    for (size_t i = 0; i < count_of(drivers); i++)
        if (strcmp(driver, drivers[i]) == 0)
            return true;
    return false;
}

static void choose_chains(struct device *device, const struct rte_eth_dev_info *info)
{
    device->longest_chain = 1;
    if (!(info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS))
        device->why_copied = "the driver takes no chained mbufs";
    else if (!reads_with_cpu(info->driver_name))
        device->why_copied = "the device cannot reach the page cache by DMA";
    else
        device->longest_chain = least(info->tx_desc_lim.nb_mtu_seg_max, STACK_LONGEST_CHAIN);
}

static int check(int status, const char *action, struct error *error)
{
    errno = -status;
    return status < 0 ? error_from_errno(error, "cannot %s", action) : 0;
}

static int configure(struct device *device, const struct port_options *options, struct error *error)
{
    struct rte_eth_dev_info info;
    if (check(rte_eth_dev_info_get(device->id, &info), "query it", error) < 0 ||
        check(rte_eth_macaddr_get(device->id, &device->mac), "read its address", error) < 0)
        return -1;
    uint32_t widest_mtu =
        least(info.max_mtu, info.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
    if (options->mtu > widest_mtu)
        return error_set(error, "dpdk.mtu is %u, but the driver takes at most %u; lower dpdk.mtu",
                         options->mtu, widest_mtu);
    /* The kernel spreads frames over all of this driver's queues, polled or not. */
    if (strcmp(info.driver_name, AF_PACKET_DRIVER) == 0 &&
        info.max_rx_queues > options->worker_count)
        return error_set(error, "it has more queues than the %d workers; lower qpairs",
                         options->worker_count);

    int queue_pairs = least(info.max_rx_queues, info.max_tx_queues);
    device->queue_count = least(queue_pairs, options->worker_count);
    device->socket = rte_eth_dev_socket_id(device->id);
    choose_chains(device, &info);

    struct rte_eth_conf settings = {
        .rxmode.mtu = options->mtu,
        .txmode.offloads = device->longest_chain > 1 ? RTE_ETH_TX_OFFLOAD_MULTI_SEGS : 0,
    };
    int status =
        rte_eth_dev_configure(device->id, device->queue_count, device->queue_count, &settings);
    return check(status, "configure it", error);
}

int device_open(struct device *device, const struct port_options *options, struct error *error)
{
    if (check_borrowed(options, error) < 0 || attach(device, options->device, error) < 0)
        return -1;
    if (configure(device, options, error) == 0)
        return 0;
    device_close(device);
    return -1;
}

int device_start(const struct device *device, struct rte_mempool *pool, struct error *error)
{
    uint16_t receive_slots = DESCRIPTORS;
    uint16_t send_slots = DESCRIPTORS;
    int status = rte_eth_dev_adjust_nb_rx_tx_desc(device->id, &receive_slots, &send_slots);
    for (int queue = 0; queue < device->queue_count && status == 0; queue++) {
        status =
            rte_eth_rx_queue_setup(device->id, queue, receive_slots, device->socket, NULL, pool);
        if (status == 0)
            status = rte_eth_tx_queue_setup(device->id, queue, send_slots, device->socket, NULL);
    }
    if (check(status, "set up its queues", error) < 0)
        return -1;
    return check(rte_eth_dev_start(device->id), "start it", error);
}

void device_close(const struct device *device)
{
    struct rte_eth_dev_info info;
    require(rte_eth_dev_info_get(device->id, &info) == 0);
    rte_eth_dev_stop(device->id);
    rte_eth_dev_close(device->id);
    rte_dev_remove(info.device);
}
