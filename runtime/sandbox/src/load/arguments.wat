;; Preview 1's arguments and variables, on preview 2's. Wasmtime's adapter has room for only 55 KB of them,
;; and traps past that, so this takes its memory from the module's own allocator.
;;
;; Both are lists of strings. An argument is one string, and a variable is two.
(module
  (import "env" "memory" (memory 0))
  (import "__main_module__" "cabi_realloc" (func $realloc (param i32 i32 i32 i32) (result i32)))
  (import "wasi:cli/environment@0.2.12" "get-arguments" (func $get-arguments (param i32)))
  (import "wasi:cli/environment@0.2.12" "get-environment" (func $get-environment (param i32)))

  (func (export "cabi_import_realloc") (param i32 i32 i32 i32) (result i32)
    (call $realloc (local.get 0) (local.get 1) (local.get 2) (local.get 3)))

  ;; Returns the address of the list's own address and count of items.
  (func $list (param $per-item i32) (result i32) (local $list i32)
    (local.set $list (call $realloc (i32.const 0) (i32.const 0) (i32.const 4) (i32.const 8)))
    (if (i32.eq (local.get $per-item) (i32.const 1))
      (then (call $get-arguments (local.get $list)))
      (else (call $get-environment (local.get $list))))
    (local.get $list))

  (func $sizes (param $per-item i32) (param $count-out i32) (param $size-out i32) (result i32)
    (local $list i32) (local $string i32) (local $left i32) (local $size i32)
    (local.set $string (i32.load (local.tee $list (call $list (local.get $per-item)))))
    (i32.store (local.get $count-out) (i32.load offset=4 (local.get $list)))
    ;; Each string is followed by one byte, a NUL or an equals sign.
    (local.set $size (local.tee $left (i32.mul (i32.load offset=4 (local.get $list)) (local.get $per-item))))
    (loop $next
      (if (local.get $left) (then
        (local.set $size (i32.add (local.get $size) (i32.load offset=4 (local.get $string))))
        (local.set $string (i32.add (local.get $string) (i32.const 8)))
        (local.set $left (i32.sub (local.get $left) (i32.const 1)))
        (br $next))))
    (i32.store (local.get $size-out) (local.get $size))
    (i32.const 0))

  ;; Copies a string and the byte after it, and returns where they end.
  (func $put (param $text i32) (param $string i32) (param $after i32) (result i32)
    (memory.copy (local.get $text) (i32.load (local.get $string)) (i32.load offset=4 (local.get $string)))
    (local.set $text (i32.add (local.get $text) (i32.load offset=4 (local.get $string))))
    (i32.store8 (local.get $text) (local.get $after))
    (i32.add (local.get $text) (i32.const 1)))

  (func $copy (param $per-item i32) (param $starts i32) (param $text i32) (result i32)
    (local $list i32) (local $string i32) (local $left i32)
    (local.set $string (i32.load (local.tee $list (call $list (local.get $per-item)))))
    (local.set $left (i32.load offset=4 (local.get $list)))
    (loop $next
      (if (local.get $left) (then
        (i32.store (local.get $starts) (local.get $text))
        (if (i32.eq (local.get $per-item) (i32.const 2)) (then
          (local.set $text (call $put (local.get $text) (local.get $string) (i32.const 0x3d)))
          (local.set $string (i32.add (local.get $string) (i32.const 8)))))
        (local.set $text (call $put (local.get $text) (local.get $string) (i32.const 0)))
        (local.set $string (i32.add (local.get $string) (i32.const 8)))
        (local.set $starts (i32.add (local.get $starts) (i32.const 4)))
        (local.set $left (i32.sub (local.get $left) (i32.const 1)))
        (br $next))))
    (i32.const 0))

  (func (export "args_sizes_get") (param i32 i32) (result i32) (call $sizes (i32.const 1) (local.get 0) (local.get 1)))
  (func (export "args_get") (param i32 i32) (result i32) (call $copy (i32.const 1) (local.get 0) (local.get 1)))
  (func (export "environ_sizes_get") (param i32 i32) (result i32) (call $sizes (i32.const 2) (local.get 0) (local.get 1)))
  (func (export "environ_get") (param i32 i32) (result i32) (call $copy (i32.const 2) (local.get 0) (local.get 1))))
