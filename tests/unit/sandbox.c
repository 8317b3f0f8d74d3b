#include "tests/unit/sandbox.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base.h"

enum { OPEN_FOLDERS = 16 };

static char *home, *sandbox;
static GChecksum *digest;

int sandbox_enter(void **)
{
    home = g_get_current_dir();
    sandbox = g_dir_make_tmp("millrace-XXXXXX", NULL);
    return sandbox ? chdir(sandbox) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int sandbox_leave(void **)
{
    int result = chdir(home) | nftw(sandbox, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    g_free(home);
    g_free(sandbox);
    return result;
}

void sandbox_write(const char *path, const char *text)
{
    g_autofree char *parent = g_path_get_dirname(path);
    assert_int_equal(g_mkdir_with_parents(parent, S_IRWXU), 0);
    FILE *file = fopen(path, "we");
    require(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static int digest_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)walk;
    g_checksum_update(digest, (const guchar *)path, -1);
    g_checksum_update(digest, (const guchar *)&status->st_mtim, sizeof status->st_mtim);
    g_autofree char *bytes = NULL;
    gsize length;
    if (kind == FTW_F && g_file_get_contents(path, &bytes, &length, NULL))
        g_checksum_update(digest, (const guchar *)bytes, (gssize)length);
    return 0;
}

char *sandbox_digest(void)
{
    digest = g_checksum_new(G_CHECKSUM_SHA256);
    assert_int_equal(nftw(sandbox, digest_entry, OPEN_FOLDERS, FTW_PHYS), 0);
    char *text = g_strdup(g_checksum_get_string(digest));
    g_checksum_free(digest);
    return text;
}
