// All that crosses to Alice: the exports, settings and HTTP. A native build, for tests, has no
// settings and no network.

#include "alice.h"

#ifdef __wasm__

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "bindings.h"
#include "text.h"

static const char *from_host(const bindings_string_t *string) {
    return alice_format("%.*s", (int)string->len, string->len ? (const char *)string->ptr : "");
}

// The bindings free what an export returns, so it is always a copy.
static bindings_string_t to_host(const char *text) {
    char *copy = alice_utf8(text ? text : "");
    return (bindings_string_t){(uint8_t *)copy, strlen(copy)};
}

void exports_alice_addon_manifest_describe(bindings_string_t *manifest) {
    *manifest = to_host(alice_manifest(&addon));
}

void exports_alice_addon_tools_list_tools(bindings_string_t *tools) { *tools = to_host(alice_tools(&addon)); }

bool exports_alice_addon_tools_call(bindings_string_t *name, bindings_string_t *arguments,
                                    bindings_string_t *output, exports_alice_addon_tools_failure_t *failure) {
    alice_result result = alice_call(&addon, from_host(name), from_host(arguments));
    // An instance never exits, which is when C would write out the files that are still open.
    if (fflush(NULL) != 0 && !result.failure) result = alice_fail("failed", "A file could not be written.");
    if (result.failure) {
        *failure = (exports_alice_addon_tools_failure_t){to_host(result.failure), to_host(result.text)};
        return false;
    }
    *output = to_host(alice_format("{\"text\":%s}", alice_quote(result.text ? result.text : "")));
    return true;
}

const char *alice_settings(void) {
    bindings_string_t settings;
    alice_addon_config_settings(&settings);
    return from_host(&settings);
}

static bool aim(wasi_http_types_borrow_outgoing_request_t request, const char *url) {
    bool is_secure = strncasecmp(url, "https://", 8) == 0;
    if (!is_secure && strncasecmp(url, "http://", 7) != 0) return false;
    const char *host = url + (is_secure ? 8 : 7), *rest = host + strcspn(host, "/?#");
    wasi_http_types_scheme_t scheme = {.tag = is_secure ? WASI_HTTP_TYPES_SCHEME_HTTPS
                                                        : WASI_HTTP_TYPES_SCHEME_HTTP};
    bindings_string_t authority = {(uint8_t *)host, (size_t)(rest - host)};
    bindings_string_t path =
        to_host(alice_format("%s%.*s", *rest == '/' ? "" : "/", (int)strcspn(rest, "#"), rest));
    return wasi_http_types_method_outgoing_request_set_scheme(request, &scheme) &&
           wasi_http_types_method_outgoing_request_set_authority(request, &authority) &&
           wasi_http_types_method_outgoing_request_set_path_with_query(request, &path);
}

static alice_response unanswered(const char *error) { return (alice_response){.error = error, .body = ""}; }

static alice_response refused(const wasi_http_types_error_code_t *code) {
    switch (code->tag) {
        case WASI_HTTP_TYPES_ERROR_CODE_HTTP_REQUEST_DENIED:
        case WASI_HTTP_TYPES_ERROR_CODE_DESTINATION_IP_PROHIBITED:
            return unanswered("The request was denied.");
        case WASI_HTTP_TYPES_ERROR_CODE_DNS_ERROR:
        case WASI_HTTP_TYPES_ERROR_CODE_DESTINATION_NOT_FOUND:
            return unanswered("The host was not found.");
        case WASI_HTTP_TYPES_ERROR_CODE_CONNECTION_REFUSED:
            return unanswered("The host refused the connection.");
        case WASI_HTTP_TYPES_ERROR_CODE_CONNECTION_TIMEOUT:
        case WASI_HTTP_TYPES_ERROR_CODE_CONNECTION_READ_TIMEOUT:
        case WASI_HTTP_TYPES_ERROR_CODE_HTTP_RESPONSE_TIMEOUT:
            return unanswered("The host did not answer in time.");
        case WASI_HTTP_TYPES_ERROR_CODE_INTERNAL_ERROR:
            if (code->val.internal_error.is_some) return unanswered(from_host(&code->val.internal_error.val));
            break;
    }
    return unanswered(alice_format("The request failed, with case %d of wasi:http's error-code.", code->tag));
}

static alice_response read_response(wasi_http_types_borrow_incoming_response_t response) {
    wasi_http_types_own_incoming_body_t body;
    wasi_io_streams_own_input_stream_t stream;
    if (!wasi_http_types_method_incoming_response_consume(response, &body) ||
        !wasi_http_types_method_incoming_body_stream(wasi_http_types_borrow_incoming_body(body), &stream)) {
        alice_panic("a response's body was taken twice");
    }
    alice_text text = {0};
    alice_append(&text, "");
    bindings_list_u8_t chunk;
    wasi_io_streams_stream_error_t end;
    while (wasi_io_streams_method_input_stream_blocking_read(wasi_io_streams_borrow_input_stream(stream),
                                                             1 << 16, &chunk, &end)) {
        alice_append_bytes(&text, chunk.ptr, chunk.len);
        bindings_list_u8_free(&chunk);
    }
    wasi_io_streams_input_stream_drop_own(stream);
    wasi_http_types_incoming_body_drop_own(body);
    return (alice_response){
        .error = end.tag == WASI_IO_STREAMS_STREAM_ERROR_CLOSED ? NULL : "The response broke off.",
        .status = wasi_http_types_method_incoming_response_status(response),
        .body = text.bytes,
        .length = text.length,
    };
}

static alice_response await_response(wasi_http_types_borrow_future_incoming_response_t future) {
    wasi_io_poll_own_pollable_t ready = wasi_http_types_method_future_incoming_response_subscribe(future);
    wasi_io_poll_method_pollable_block(wasi_io_poll_borrow_pollable(ready));
    wasi_io_poll_pollable_drop_own(ready);
    wasi_http_types_result_result_own_incoming_response_error_code_void_t outcome;
    if (!wasi_http_types_method_future_incoming_response_get(future, &outcome) || outcome.is_err) {
        alice_panic("a response was taken twice");
    }
    if (outcome.val.ok.is_err) return refused(&outcome.val.ok.val.err);
    wasi_http_types_own_incoming_response_t incoming = outcome.val.ok.val.ok;
    alice_response response = read_response(wasi_http_types_borrow_incoming_response(incoming));
    wasi_http_types_incoming_response_drop_own(incoming);
    return response;
}

alice_response alice_get(const char *url) {
    wasi_http_types_own_outgoing_request_t request =
        wasi_http_types_constructor_outgoing_request(wasi_http_types_constructor_fields());
    if (!aim(wasi_http_types_borrow_outgoing_request(request), alice_utf8(url))) {
        wasi_http_types_outgoing_request_drop_own(request);
        return unanswered("The URL is malformed. Write it like https://example.com/page.");
    }
    wasi_http_types_own_future_incoming_response_t future;
    wasi_http_types_error_code_t code;
    if (!wasi_http_outgoing_handler_handle(request, NULL, &future, &code)) return refused(&code);
    alice_response response = await_response(wasi_http_types_borrow_future_incoming_response(future));
    wasi_http_types_future_incoming_response_drop_own(future);
    return response;
}

#else

const char *alice_settings(void) { return "{}"; }

alice_response alice_get(const char *url) {
    return (alice_response){.error = alice_format("Only Alice can fetch %s.", url), .body = ""};
}

#endif
