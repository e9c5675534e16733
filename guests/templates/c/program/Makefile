.PHONY: build test

build:
	alice addon build

# The test runs on this machine, not in Alice.
test:
	mkdir -p .build
	$(CC) -Wall -Wextra $(CFLAGS) -o .build/test $$(find src -name '*.c')
	test "$$(echo tea | .build/test)" = TEA
