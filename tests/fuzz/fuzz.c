#include "tests/fuzz/fuzz.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 16 };

static const char *seed_folder;
static char *scratch_folder;

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    static const char option[] = "--seeds=";
    for (int i = 1; i < *count; i++)
        if (g_str_has_prefix((*arguments)[i], option))
            seed_folder = (*arguments)[i] + strlen(option);
    fuzz_start();
    if (seed_folder)
        fuzz_make_seeds();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    fuzz_one((struct input){bytes, length});
    return 0;
}

void fuzz_add_seed(const void *bytes, size_t length)
{
    static int count;
    g_autofree char *path = g_strdup_printf("%s/seed-%d", seed_folder, count++);
    require(g_file_set_contents_full(path, bytes, length, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void fuzz_remove_tree(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void remove_scratch_folder(void)
{
    fuzz_remove_tree(scratch_folder);
}

const char *fuzz_scratch_folder(void)
{
    if (!scratch_folder) {
        const char *parent = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : g_get_tmp_dir();
        scratch_folder = g_build_filename(parent, "millrace-fuzz-XXXXXX", NULL);
        require(g_mkdtemp(scratch_folder) && atexit(remove_scratch_folder) == 0);
    }
    return scratch_folder;
}

struct input input_take(struct input *input, size_t length)
{
    struct input taken = {input->bytes, least(length, input->length)};
    input->bytes += taken.length;
    input->length -= taken.length;
    return taken;
}

uint64_t input_number(struct input *input, int size)
{
    struct input taken = input_take(input, size);
    uint64_t number = 0;
    for (size_t i = 0; i < (size_t)size; i++)
        number = number << 8 | (i < taken.length ? taken.bytes[i] : 0);
    return number;
}

void fuzz_seal_batch(uint8_t *batch, size_t length)
{
    store_be32(batch + BATCH_LENGTH, length - BATCH_LEADER_EPOCH);
    batch_update_crc(batch);
}

GByteArray *fuzz_pack_batch(const uint8_t *plain, size_t length, enum packing packing)
{
    GByteArray *packed = g_byte_array_append(g_byte_array_new(), plain, BATCH_HEADER_BYTES);
    packing_append(packed, packing,
                   (struct chunk){plain + BATCH_HEADER_BYTES, length - BATCH_HEADER_BYTES});
    store_be16(packed->data + BATCH_ATTRIBUTES, batch_attributes(plain) | packing_codec(packing));
    fuzz_seal_batch(packed->data, packed->len);
    return packed;
}
