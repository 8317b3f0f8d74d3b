#include "dataplane/net/dpdk/receive_buffer.h"

#include "common/memory.h"

enum {
    FRAMES_OF_A_CONNECTION = 256,
    PAGE_BYTES = 16 * KIB,
    /* A power of two, so that sequence numbers can wrap, and more than a window can touch. */
    PAGES = 2 * RECEIVE_WINDOW_BYTES / PAGE_BYTES,
};

struct receive_backlog {
    uint8_t *pages[PAGES]; /* a byte's sequence number gives its place */
    struct sequence_range islands[RECEIVE_MOST_GAPS];
    int island_count;
};

uint32_t receive_buffer_limit(const struct receive_buffer *buffer)
{
    bool is_tight = buffer->usage->page_bytes >= RECEIVE_BYTES_OF_A_STACK;
    return buffer->start + (is_tight ? RECEIVE_TIGHT_WINDOW_BYTES : RECEIVE_WINDOW_BYTES);
}

static uint8_t **page_of(const struct receive_buffer *buffer, uint32_t sequence)
{
    return &buffer->backlog->pages[sequence / PAGE_BYTES % PAGES];
}

static void free_page(struct receive_buffer *buffer, uint8_t **page)
{
    if (!*page)
        return;
    free(*page);
    *page = NULL;
    buffer->usage->page_bytes -= PAGE_BYTES;
}

static void free_backlog(struct receive_buffer *buffer)
{
    for (int i = 0; i < PAGES; i++)
        free_page(buffer, &buffer->backlog->pages[i]);
    free(buffer->backlog);
    buffer->backlog = NULL;
}

static void keep_frame(struct receive_buffer *buffer, struct rte_mbuf *frame, const uint8_t *data,
                       uint32_t length)
{
    frame->data_off = data - (const uint8_t *)frame->buf_addr;
    frame->data_len = length;
    *(buffer->first ? &buffer->last->next : &buffer->first) = frame;
    buffer->last = frame;
    buffer->frames++;
    buffer->usage->frames++;
    buffer->end += length;
}

/* Joins `range` to the islands that it touches. False when it would be one island too many. */
static bool note_range(struct receive_buffer *buffer, struct sequence_range range)
{
    struct receive_backlog *backlog = buffer->backlog;
    int apart = 0;
    for (int i = 0; i < backlog->island_count; i++) {
        struct sequence_range island = backlog->islands[i];
        if (sequence_before(island.end, range.start) || sequence_after(island.start, range.end))
            backlog->islands[apart++] = island;
        else
            range = (struct sequence_range){sequence_earlier(range.start, island.start),
                                            sequence_later(range.end, island.end)};
    }
    backlog->island_count = apart;
    if (range.start == buffer->end) {
        buffer->end = range.end;
        return true;
    }
    if (apart == RECEIVE_MOST_GAPS)
        return false;
    memmove(backlog->islands + 1, backlog->islands, apart * sizeof range);
    backlog->islands[0] = range;
    backlog->island_count++;
    return true;
}

static void copy_to_pages(struct receive_buffer *buffer, struct sequence_range range,
                          const uint8_t *data)
{
    while (range.start != range.end) {
        uint8_t **page = page_of(buffer, range.start);
        if (!*page) {
            *page = memory_alloc(PAGE_BYTES);
            buffer->usage->page_bytes += PAGE_BYTES;
        }
        uint32_t offset = range.start % PAGE_BYTES;
        uint32_t count = least(range.end - range.start, PAGE_BYTES - offset);
        memcpy(*page + offset, data, count);
        data += count;
        range.start += count;
    }
}

void receive_buffer_add(struct receive_buffer *buffer, uint32_t sequence, const uint8_t *data,
                        uint32_t length, struct rte_mbuf **frame)
{
    struct sequence_range range = {
        sequence_later(sequence, buffer->end),
        sequence_earlier(sequence + length, receive_buffer_limit(buffer))};
    if (!sequence_before(range.start, range.end))
        return;
    data += range.start - sequence;

    if (!buffer->backlog) {
        if (range.start == buffer->end && buffer->frames < FRAMES_OF_A_CONNECTION &&
            buffer->usage->frames < RECEIVE_FRAMES_OF_A_STACK) {
            keep_frame(buffer, *frame, data, range.end - range.start);
            *frame = NULL;
            return;
        }
        buffer->backlog = memory_new(struct receive_backlog);
    }
    if (note_range(buffer, range))
        copy_to_pages(buffer, range, data);
}

int receive_buffer_islands(const struct receive_buffer *buffer,
                           const struct sequence_range **islands)
{
    *islands = buffer->backlog ? buffer->backlog->islands : NULL;
    return buffer->backlog ? buffer->backlog->island_count : 0;
}

static uint32_t read_frame(struct receive_buffer *buffer, uint8_t *into, uint32_t room)
{
    struct rte_mbuf *frame = buffer->first;
    uint32_t count = least(room, frame->data_len);
    if (into)
        memcpy(into, rte_pktmbuf_mtod(frame, const void *), count);
    frame->data_off += count;
    frame->data_len -= count;
    if (frame->data_len == 0) {
        buffer->first = frame->next;
        buffer->frames--;
        buffer->usage->frames--;
        frame->next = NULL;
        rte_pktmbuf_free(frame);
    }
    return count;
}

static uint32_t read_page(struct receive_buffer *buffer, uint8_t *into, uint32_t room)
{
    uint8_t **page = page_of(buffer, buffer->start);
    uint32_t offset = buffer->start % PAGE_BYTES;
    uint32_t count = least(room, PAGE_BYTES - offset);
    if (into)
        memcpy(into, *page + offset, count);
    if (offset + count == PAGE_BYTES)
        free_page(buffer, page);
    return count;
}

uint32_t receive_buffer_read(struct receive_buffer *buffer, uint8_t *into, size_t room)
{
    uint32_t total = least(room, buffer->end - buffer->start);
    for (uint32_t done = 0; done < total;) {
        uint8_t *next = into ? into + done : NULL;
        uint32_t count = buffer->first ? read_frame(buffer, next, total - done)
                                       : read_page(buffer, next, total - done);
        buffer->start += count;
        done += count;
    }
    if (buffer->backlog && buffer->start == buffer->end && buffer->backlog->island_count == 0)
        free_backlog(buffer);
    return total;
}

void receive_buffer_release(struct receive_buffer *buffer)
{
    receive_buffer_read(buffer, NULL, SIZE_MAX);
    if (buffer->backlog)
        free_backlog(buffer);
}
