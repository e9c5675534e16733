#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "alice.h"

static alice_result probe_read(const char *arguments) {
    const char *path = alice_string(arguments, "path");
    FILE *file = fopen(path, "r");
    if (!file) return alice_fail("failed", "%s: %s", path, strerror(errno));
    char text[4096];
    int length = (int)fread(text, 1, sizeof text, file);
    fclose(file);
    return alice_ok("%.*s", length, text);
}

// It leaves the file open, as a C program may.
static alice_result probe_write(const char *arguments) {
    const char *path = alice_string(arguments, "path");
    FILE *file = fopen(path, "w");
    if (!file) return alice_fail("failed", "%s: %s", path, strerror(errno));
    fputs(alice_string(arguments, "content"), file);
    return alice_ok("Written.");
}

static alice_result probe_fetch(const char *arguments) {
    alice_response response = alice_get(alice_string(arguments, "url"));
    return response.error ? alice_fail("failed", "%s", response.error) : alice_ok("%s", response.body);
}

static alice_result probe_spin(const char *arguments) {
    (void)arguments;
    for (;;) {
    }
}

__attribute__((noinline)) static void boil(void) { alice_panic("the kettle is empty"); }

static alice_result probe_trap(const char *arguments) {
    (void)arguments;
    boil();
    return alice_ok("Boiled.");
}

static const alice_tool tools[] = {
    {"probe_read", "Reads a file.", true, {{.name = "path"}}, probe_read},
    {"probe_write", "Writes a file.", false, {{.name = "path"}, {.name = "content"}}, probe_write},
    {"probe_fetch", "Fetches a URL.", true, {{.name = "url"}}, probe_fetch},
    {"probe_spin", "Never returns.", true, {{0}}, probe_spin},
    {"probe_trap", "Aborts.", true, {{0}}, probe_trap},
    {0},
};

const alice_addon addon = {
    .name = "my-addon",
    .version = "0.1.0",
    .description = "Tries the sandbox's edges.",
    .capabilities = ALICE_JSON({"read": ["workspace"], "write": ["workspace"], "http": ["*"]}),
    .tools = tools,
};
