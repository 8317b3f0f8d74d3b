/* What the libFuzzer targets share.
 *
 * A target, NAME_fuzz.c, defines the three functions below. It states its properties with
 * `require`, and makes its own seeds, which `--seeds=FOLDER` writes out before the run.
 */
#pragma once

#include <glib.h>

#include "tests/unit/storage/packing.h"

/* What is left of an input. Past its end it reads as zeros. */
struct input {
    const uint8_t *bytes;
    size_t length;
};

void fuzz_start(void);
void fuzz_make_seeds(void);
void fuzz_one(struct input input);

/* libFuzzer's names. */
int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

void fuzz_add_seed(const void *bytes, size_t length);

/* An empty folder that is removed at exit, in memory where the machine has such a place. */
const char *fuzz_scratch_folder(void);
void fuzz_remove_tree(const char *path);

/* Puts a batch's length and CRC right. */
void fuzz_seal_batch(uint8_t *batch, size_t length);

/* A sealed copy of an uncompressed batch, whatever its records, in a codec. */
GByteArray *fuzz_pack_batch(const uint8_t *plain, size_t length, enum packing packing);

/* A big-endian number of up to eight bytes. */
uint64_t input_number(struct input *input, int size);

/* Up to `length` bytes. */
struct input input_take(struct input *input, size_t length);

static inline uint8_t input_byte(struct input *input)
{
    return input_number(input, 1);
}

#define input_pick(input, array) ((array)[input_byte(input) % count_of(array)])
