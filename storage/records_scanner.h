/* The records of a stored batch, one at a time, in any codec.
 *
 * One thread uses a scanner, for one batch after another. Beside a decompressor's memory it holds
 * at most one record, and only one that the decompressor gave in pieces.
 */
#pragma once

#include "storage/compression.h"
#include "storage/records.h"

struct scanned_record {
    struct chunk bytes; /* all of it, uncompressed, from its length on: what a compressor takes */
    int64_t offset;
    int64_t timestamp;       /* the base and its delta, also in a batch with LogAppendTime */
    struct chunk key, value; /* `data` is NULL for Kafka's null */
    struct chunk rest;       /* the end of `bytes`, after the timestamp's delta */
};

struct records_scanner;

struct records_scanner *records_scanner_new(void);
void records_scanner_free(struct records_scanner *scanner);

/* Starts on a whole batch, which must stay in place. The batch before need not have been read to
 * its end. */
void records_scanner_start(struct records_scanner *scanner, const uint8_t *batch);

/* Returns 1 with the next record, which lasts until the next call; 0 after the last; or -1 when the
 * batch is damaged. */
int records_scanner_next(struct records_scanner *scanner, struct scanned_record *record);
