/* The mappings are in a table of atomics, since a signal handler can take no lock. */
#include "storage/mapping_guard.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Twice the default of vm.max_map_count, and a prime, since addresses come in even strides. */
enum { SLOT_COUNT = 131071 };

/* A batch's CRC leaves out its first bytes. With the next page gone too, a batch whose offset has
 * been zeroed cannot pass for sound. */
enum { PAGES_IN_A_PATCH = 2 };

struct slot {
    _Atomic(const uint8_t *) mapping; /* NULL when free */
    atomic_uint length;
    atomic_bool has_fault;
};

static struct slot slots[SLOT_COUNT];
static atomic_int slots_with_faults;
static struct sigaction earlier_action;
static size_t page_bytes;

static struct slot *probe(const uint8_t *mapping, size_t step)
{
    return &slots[((uintptr_t)mapping + step) % SLOT_COUNT];
}

bool mapping_guard_add(const uint8_t *mapping, size_t length)
{
    require(length <= UINT32_MAX);
    for (size_t step = 0; step < SLOT_COUNT; step++) {
        struct slot *slot = probe(mapping, step);
        const uint8_t *vacant = NULL;
        if (atomic_compare_exchange_strong(&slot->mapping, &vacant, mapping)) {
            slot->length = length;
            return true;
        }
    }
    return false;
}

static struct slot *slot_of(const uint8_t *mapping)
{
    size_t step = 0;
    for (; probe(mapping, step)->mapping != mapping; step++)
        require(step < SLOT_COUNT);
    return probe(mapping, step);
}

static void set_fault(struct slot *slot, bool has_fault)
{
    if (atomic_exchange(&slot->has_fault, has_fault) != has_fault)
        slots_with_faults += has_fault ? 1 : -1;
}

void mapping_guard_remove(const uint8_t *mapping)
{
    struct slot *slot = slot_of(mapping);
    set_fault(slot, false);
    slot->length = 0;
    slot->mapping = NULL;
}

bool mapping_has_fault(const uint8_t *mapping)
{
    return slots_with_faults != 0 && slot_of(mapping)->has_fault;
}

/* Not through the C library, whose mmap a sanitizer would take for a write beside the readers. */
static bool map_over(const uint8_t *address, size_t length, int flags, int fd)
{
    return syscall(SYS_mmap, address, length, PROT_READ, flags | MAP_FIXED, fd, 0L) != -1;
}

void mapping_mend(const uint8_t *mapping, int fd)
{
    struct slot *slot = slot_of(mapping);
    set_fault(slot, false);
    require(map_over(mapping, slot->length, MAP_SHARED, fd));
}

static bool patch(const uint8_t *address)
{
    for (struct slot *slot = slots; slot < slots + SLOT_COUNT; slot++) {
        const uint8_t *mapping = slot->mapping;
        size_t length = slot->length, position = (uintptr_t)address - (uintptr_t)mapping;
        if (!mapping || position >= length || slot->mapping != mapping)
            continue;
        position -= position % page_bytes;
        bool patched =
            map_over(mapping + position, least(PAGES_IN_A_PATCH * page_bytes, length - position),
                     MAP_PRIVATE | MAP_ANONYMOUS, -1);
        set_fault(slot, true);
        return patched;
    }
    return false;
}

static void catch_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    int kept_errno = errno;
    bool was_sent = info->si_code <= 0;
    if (was_sent || !patch(info->si_addr)) {
        /* A real fault comes again on return. */
        sigaction(number, &earlier_action, NULL);
        if (was_sent)
            raise(number);
    }
    errno = kept_errno;
}

void mapping_guard_start(void)
{
    page_bytes = sysconf(_SC_PAGESIZE);
    struct sigaction action = {.sa_sigaction = catch_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    require(sigaction(SIGBUS, &action, &earlier_action) == 0);
}
