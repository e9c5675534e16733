#include "alice.h"

static alice_result greet(const char *arguments) {
    return alice_ok("Hello, %s!", alice_string(arguments, "name"));
}

static const alice_tool tools[] = {
    {
        .name = "greet",
        .description = "Greets someone by name.",
        .read_only = true,
        .parameters = {{.name = "name", .type = "string", .description = "Who to greet."}},
        .run = greet,
    },
    {0},
};

const alice_addon addon = {
    .name = "my-addon",
    .version = "0.1.0",
    .description = "Greets people.",
    .tools = tools,
};
