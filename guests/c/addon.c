// The documents that describe an addon, and calls to its tools.

#include <string.h>

#include "alice.h"
#include "text.h"

static const char *or_else(const char *text, const char *otherwise) { return text ? text : otherwise; }

static const char *quote(const char *text) { return alice_quote(or_else(text, "")); }

static void add_item(alice_text *list, const char *item) {
    if (list->length) alice_append(list, ",");
    alice_append(list, item);
}

const char *alice_manifest(const alice_addon *which) {
    return alice_format(
        "{\"manifestVersion\":1,\"name\":%s,\"version\":%s,\"description\":%s,"
        "\"capabilities\":%s,\"settings\":%s,\"secrets\":%s}",
        quote(which->name), quote(which->version), quote(which->description),
        or_else(which->capabilities, "{}"), or_else(which->settings, "[]"), or_else(which->secrets, "[]"));
}

static const char *schema_of(const alice_tool *tool) {
    alice_text properties = {0}, required = {0};
    size_t most = sizeof tool->parameters / sizeof *tool->parameters;
    for (size_t i = 0; i < most && tool->parameters[i].name; i++) {
        const alice_parameter *parameter = &tool->parameters[i];
        const char *name = quote(parameter->name), *type = quote(or_else(parameter->type, "string"));
        add_item(&properties, alice_format("%s:{\"type\":%s,\"description\":%s}", name, type,
                                           quote(parameter->description)));
        if (!parameter->optional) add_item(&required, name);
    }
    return alice_format(
        "{\"type\":\"object\",\"properties\":{%s},\"required\":[%s],\"additionalProperties\":false}",
        or_else(properties.bytes, ""), or_else(required.bytes, ""));
}

const char *alice_tools(const alice_addon *which) {
    alice_text tools = {0};
    for (const alice_tool *tool = which->tools; tool && tool->name; tool++) {
        add_item(&tools, alice_format("{\"name\":%s,\"description\":%s,\"readOnly\":%s,\"inputSchema\":%s}",
                                      quote(tool->name), quote(tool->description),
                                      tool->read_only ? "true" : "false", schema_of(tool)));
    }
    return alice_format("[%s]", or_else(tools.bytes, ""));
}

alice_result alice_call(const alice_addon *which, const char *name, const char *arguments) {
    for (const alice_tool *tool = which->tools; tool && tool->name; tool++) {
        if (strcmp(tool->name, name) == 0) return tool->run(arguments);
    }
    return alice_fail("not-found", "There is no tool %s.", name);
}
