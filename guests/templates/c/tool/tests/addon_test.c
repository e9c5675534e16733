#include <assert.h>
#include <string.h>

#include "alice.h"

int main(void) {
    alice_result greeting = alice_call(&addon, "greet", ALICE_JSON({"name": "world"}));
    assert(!greeting.failure);
    assert(strcmp(greeting.text, "Hello, world!") == 0);
}
