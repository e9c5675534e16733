.PHONY: build test

build:
	alice addon build

# The test runs on this machine, not in Alice.
test:
	mkdir -p .build
	$(CC) -Wall -Wextra $(CFLAGS) -Isrc -Ivendor/alice -o .build/test $$(find tests src vendor -name '*.c')
	.build/test
