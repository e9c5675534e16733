// Write Alice's tools in C.
//
// Every call gets a fresh instance, so nothing here needs freeing. Files are those of stdio.h,
// where a relative path is in the workspace, and standard error is the log.

#ifndef ALICE_H
#define ALICE_H

#include <stdbool.h>
#include <stddef.h>

#define ALICE_PRINTF(at) __attribute__((format(printf, at, at + 1)))

// JSON as a string, with no quotes to escape: ALICE_JSON({"read": ["workspace"]}).
#define ALICE_JSON(...) #__VA_ARGS__

// What a tool returns. The model reads `text`, and `failure` is NULL or a code.
typedef struct {
    const char *failure;
    const char *text;
} alice_result;

alice_result alice_ok(const char *format, ...) ALICE_PRINTF(1);

// `code` is "invalid", "not-found", "denied", "unavailable" or "failed". Say what to do next.
alice_result alice_fail(const char *code, const char *format, ...) ALICE_PRINTF(2);

// Ends the call with a trap, which shows the message and a backtrace.
_Noreturn void alice_panic(const char *format, ...) ALICE_PRINTF(1);

// Like sprintf, into a new string.
char *alice_format(const char *format, ...) ALICE_PRINTF(1);

typedef struct {
    const char *name;
    // "string", "number", "integer", "boolean", "array" or "object".
    const char *type;
    const char *description;
    bool optional;
} alice_parameter;

typedef struct {
    const char *name;
    const char *description;
    // A read-only tool can change nothing, and never needs approval.
    bool read_only;
    alice_parameter parameters[16];
    // `arguments` is a JSON object, which Alice has checked against the parameters.
    alice_result (*run)(const char *arguments);
} alice_tool;

typedef struct {
    const char *name;
    const char *version;
    const char *description;
    // The manifest's fields of these names, as JSON, or NULL.
    const char *capabilities;
    const char *settings;
    const char *secrets;
    // It ends with {0}.
    const alice_tool *tools;
} alice_addon;

// Your addon defines this.
extern const alice_addon addon;

// The `manifest` document, the list of `tool` documents, and a call, as Alice sees them.
const char *alice_manifest(const alice_addon *which);
const char *alice_tools(const alice_addon *which);
alice_result alice_call(const alice_addon *which, const char *tool, const char *arguments);

// These read JSON. A path is keys and indexes with dots between them, such as "days.0.sky". A
// value that is missing, or of another type, gives NULL or `otherwise`.
const char *alice_string(const char *json, const char *path);
double alice_number(const char *json, const char *path, double otherwise);
bool alice_bool(const char *json, const char *path, bool otherwise);
// The value's own JSON, whatever its type.
const char *alice_value(const char *json, const char *path);

// Text as a JSON string, with its quotes. A byte that is not UTF-8 becomes U+FFFD.
const char *alice_quote(const char *text);

// Escapes text for one segment of a URL's path, or one value of its query.
const char *alice_escape(const char *text);

// This addon's settings, as a JSON object.
const char *alice_settings(void);

typedef struct {
    // Why there is no whole response, or NULL. Any status is a response.
    const char *error;
    int status;
    // Followed by a zero byte, which `length` does not count.
    const char *body;
    size_t length;
} alice_response;

// Redirects are not followed. Grant: `http`.
alice_response alice_get(const char *url);

#endif
