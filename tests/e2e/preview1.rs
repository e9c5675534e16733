//! WASI preview 1's file functions, one by one: in a plain module, and in one that wasmtime's adapter made a component.
//!
//! A script has a call on each line, and after `=>` what it must give: an error's name or `ok`, and then checks of
//! what it wrote. `8=3` is the 32-bit word at byte 8, `8&64=0` masks that first, `8=name.4` compares it with a word of
//! an earlier call, and `8='ab'` is text. In a call:
//! - `name:` names it, and `name` is then the first word that it wrote, such as a descriptor.
//! - `out` and `buffer` point at what it writes, at bytes 0 and 64.
//! - `7L` is a 64-bit number, and `'text'` is an address and a length.
//! - `<text` is one `iovec` to write, and `>9` one to read that many bytes into `buffer`.
//! - `[1,2]` points at those 64-bit words. `1+2` among them is an `iovec`'s address and length.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::fs;

use serde_json::json;
use wasi_preview1_component_adapter_provider as adapter;

use crate::support::*;

/// Each call has this many bytes. The last word is its error number.
const SLOT: usize = 512;
const BUFFER: usize = 64;
const ERRORS: [(&str, u32); 16] = [
    ("ok", 0),
    ("BADF", 8),
    ("EXIST", 20),
    ("FAULT", 21),
    ("FBIG", 22),
    ("INVAL", 28),
    ("ISDIR", 31),
    ("LOOP", 32),
    ("NOENT", 44),
    ("NOSPC", 51),
    ("NOTDIR", 54),
    ("NOTEMPTY", 55),
    ("NOTSOCK", 57),
    ("NOTSUP", 58),
    ("PERM", 63),
    ("SPIPE", 70),
];

/// Every script starts with an empty folder `d`, and a file `f` in it that is open for reading and writing.
const START: &str = "
    path_create_directory 3 'd' => ok
    d: path_open 3 0 'd' 2 0L 0L 0 out => ok
    f: path_open d 0 'f' 1 66L 0L 0 out => ok
    fd_write f <hello out => ok 0=5";

struct Script<'a> {
    /// Each call's words, and what it must give.
    calls: Vec<(Vec<&'a str>, &'a str)>,
    slots: HashMap<&'a str, usize>,
}

impl<'a> Script<'a> {
    fn new(text: &'a str) -> Self {
        let (mut calls, mut slots) = (Vec::new(), HashMap::new());
        for line in START.lines().chain(text.lines()).filter(|line| !line.trim().is_empty()) {
            let (call, expected) = line.split_once(" => ").unwrap();
            let (name, call) = call.split_once(": ").unwrap_or(("", call));
            slots.insert(name.trim(), calls.len() * SLOT);
            calls.push((call.split_whitespace().collect(), expected));
        }
        Self { calls, slots }
    }

    /// A module that makes the calls and then prints all their slots.
    fn module(&self) -> Vec<u8> {
        let mut memory = vec![0; self.calls.len() * SLOT];
        let report = format!("[0+{}]", memory.len());
        let mut calls: Vec<_> = self.calls.iter().map(|(call, _)| call.clone()).collect();
        calls.push(vec!["fd_write", "1", &report, "1", "60000"]);
        let (mut imports, mut code) = (BTreeMap::new(), String::new());
        for (index, call) in calls.iter().enumerate() {
            let slot = index * SLOT;
            let values: Vec<_> =
                call[1..].iter().flat_map(|word| self.values(word, slot, &mut memory)).collect();
            imports
                .insert(call[0], values.iter().map(|value| format!(" {}", &value[1..4])).collect::<String>());
            let (errno, name) = (slot + SLOT - 4, call[0]);
            writeln!(code, "(i32.store (i32.const {errno}) (call ${name} {}))", values.concat()).unwrap();
        }
        let mut text = String::from("(module");
        for (name, types) in imports {
            let function = format!("(func ${name} (param{types}) (result i32))");
            writeln!(text, r#"(import "wasi_snapshot_preview1" "{name}" {function})"#).unwrap();
        }
        let data = memory.iter().fold(String::new(), |data, byte| data + &format!("\\{byte:02x}"));
        write!(text, r#"(memory (export "memory") 32) (data (i32.const 0) "{data}")"#).unwrap();
        wat::parse_str(format!(r#"{text} (func (export "_start") {code}))"#)).unwrap()
    }

    /// The instructions that pass one word of a call.
    fn values(&self, word: &str, slot: usize, memory: &mut Vec<u8>) -> Vec<String> {
        let mut put = |bytes: &[u8]| {
            let start = memory.len().next_multiple_of(8);
            memory.resize(start, 0);
            memory.extend(bytes);
            start
        };
        let iovec = |at: usize, size: usize| (at as u64 | (size as u64) << 32).to_le_bytes();
        let numbers = match word.split_at(1) {
            _ if word == "out" => vec![slot],
            _ if word == "buffer" => vec![slot + BUFFER],
            ("'", text) => vec![put(text.trim_end_matches('\'').as_bytes()), text.len() - 1],
            ("<", text) => {
                let at = put(text.as_bytes());
                vec![put(&iovec(at, text.len())), 1]
            }
            (">", size) => vec![put(&iovec(slot + BUFFER, size.parse().unwrap())), 1],
            ("[", words) => {
                let halves = words
                    .trim_end_matches(']')
                    .split(',')
                    .map(|word| word.split_once('+').unwrap_or((word, "0")));
                let bytes = halves.flat_map(|(low, high)| iovec(low.parse().unwrap(), high.parse().unwrap()));
                vec![put(&bytes.collect::<Vec<_>>())]
            }
            _ => match (self.slots.get(word), word.strip_suffix('L')) {
                (Some(slot), _) => return vec![format!("(i32.load (i32.const {slot}))")],
                (_, Some(number)) => return vec![format!("(i64.const {number})")],
                _ => vec![word.parse().unwrap()],
            },
        };
        numbers.iter().map(|number| format!("(i32.const {number})")).collect()
    }

    /// The calls that gave something else.
    fn faults(&self, report: &[u8]) -> Vec<String> {
        let word = |at: usize| u32::from_le_bytes(report[at..at + 4].try_into().unwrap());
        let mut faults = Vec::new();
        for (slot, (call, expected)) in (0..).step_by(SLOT).zip(&self.calls) {
            let mut checks = expected.split(' ');
            let (names, errno) = (checks.next().unwrap(), word(slot + SLOT - 4));
            if !names.split('|').any(|name| ERRORS.contains(&(name, errno))) {
                faults.push(format!("{} gave {errno}, not {names}", call.join(" ")));
            }
            for (check, (place, value)) in checks.map(|check| (check, check.split_once('=').unwrap())) {
                let (at, mask) =
                    place.split_once('&').map_or((place, !0), |(at, mask)| (at, mask.parse().unwrap()));
                let at = slot + at.parse::<usize>().unwrap();
                let holds = match (value.strip_prefix('\''), value.split_once('.')) {
                    (Some(text), _) => report[at..].starts_with(text.trim_end_matches('\'').as_bytes()),
                    (_, Some((name, other))) => {
                        word(at) == word(self.slots[name] + other.parse::<usize>().unwrap())
                    }
                    _ => word(at) & mask == value.parse::<u32>().unwrap(),
                };
                if !holds {
                    faults.push(format!("{} wrote {}, not {check}", call.join(" "), word(at)));
                }
            }
        }
        faults
    }
}

fn add(alice: &Alice, name: &str, code: &[u8]) {
    alice.write(&format!("addons/{name}.wasm"), code);
    alice.configure(&format!(
        "[addons.{name}]\nsource = \"addons/{name}.wasm\"\nsha256 = \"{}\"\n\
         grants.read = [\"workspace\"]\ngrants.write = [\"workspace\"]",
        alice_agent::text::sha256(code),
    ));
}

/// Runs a script in each of `folders`, as a plain module and, if `is_adapted`, as a component too.
fn run(text: &str, folders: &[&str], is_adapted: bool) {
    let (alice, script) = (Alice::new(), Script::new(text));
    let mut programs = vec![("plain", script.module())];
    if is_adapted {
        let encoder = wit_component::ComponentEncoder::default().module(&script.module()).unwrap();
        let (name, code) =
            (adapter::WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, adapter::WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER);
        programs.push(("adapted", encoder.adapter(name, code).unwrap().encode().unwrap()));
    }
    programs.iter().for_each(|(name, code)| add(&alice, name, code));
    let _daemon = alice.start();
    for (name, _) in programs {
        for folder in folders {
            let command =
                format!("mkdir {folder}/{name} && cd {folder}/{name} && {name} > /workspace/report");
            alice.call("bash", json!({"command": command})).ok();
            let faults = script.faults(&fs::read(alice.path("workspace/report")).unwrap());
            assert!(faults.is_empty(), "{name} in {folder}: {faults:#?}");
        }
    }
}

#[test]
fn files_are_read_written_sized_and_dated() {
    let script = "
        fd_seek f -4L 1 out => ok 0=1
        fd_read f >2 out => ok 0=2 64='el'
        fd_pwrite f <XY 7L out => ok 0=2
        fd_pread f >20 3L out => ok 0=6 64='lo' 66&65535=0 68='XY'
        fd_tell f out => ok 0=3
        fd_seek f -4L 1 out => INVAL
        fd_filestat_set_size f 4L => ok
        fd_fdstat_set_flags f 1 => ok
        fd_seek f 0L 0 out => ok
        fd_write f <!! out => ok
        fd_pread f >20 0L out => ok 0=6 64='hell!!'
        fd_advise f 0L 9L 3 => ok
        fd_advise f 0L 9L 6 => INVAL
        fd_sync f => ok
        fd_datasync f => ok
        old: fd_filestat_get f out => ok 16=4 24=1 32=6
        fd_filestat_set_times f 1L 77L 4 => ok
        path_filestat_get d 0 'f' out => ok 8=old.8 40=old.40 48=77
        path_filestat_set_times d 0 'f' 55L 1L 1 => ok
        fd_filestat_set_times f 1L 1L 3 => INVAL
        path_filestat_set_times d 0 'f' 1L 1L 12 => INVAL
        fd_filestat_get f out => ok 40=55 48=77
        r: path_open d 0 'f' 0 2L 0L 0 out => ok
        fd_fdstat_get r out => ok 8&66=2
        fd_write r <no out => BADF
        fd_filestat_set_size r 0L => BADF
        w: path_open d 0 'f' 8 64L 0L 17 out => ok
        fd_fdstat_get w out => ok 0&255=4 2&31=17 8&66=64
        fd_read w >1 out => BADF
        fd_renumber r w => ok
        fd_close r => BADF
        fd_renumber w r => BADF
        fd_read w >9 out => ok 0=0";
    run(script, &["/tmp", "/workspace"], true);
}

#[test]
fn paths_and_folders_fail_as_posix_says() {
    let script = "
        path_open d 0 'f' 5 0L 0L 0 out => EXIST
        path_open d 0 'f' 2 0L 0L 0 out => NOTDIR
        path_open d 0 'f/' 0 0L 0L 0 out => NOTDIR
        path_open f 0 'g' 1 0L 0L 0 out => NOTDIR
        path_open d 0 '' 0 0L 0L 0 out => NOENT
        path_open d 0 '.' 2 66L 0L 0 out => ISDIR
        path_open d 0 '../d/f' 0 0L 0L 0 out => PERM
        path_open d 0 '/tmp' 0 0L 0L 0 out => PERM
        fd_read d >1 out => BADF|ISDIR
        fd_seek d 0L 1 out => BADF|ISDIR
        fd_allocate d 0L 1L => BADF
        fd_advise d 0L 1L 0 => BADF
        fd_fdstat_get d out => ok 0&255=3 8&4194372=0
        own: fd_filestat_get d out => ok
        file: fd_filestat_get f out => ok
        fd_readdir d buffer 300 0L out => ok 0=76 72=own.8 88='.' 113='..' 123=file.8 135&255=4 139='f'
        fd_readdir d buffer 30 0L out => ok 0=30
        fd_readdir d buffer 300 2L out => ok 0=25 64=3 88='f'
        fd_readdir d buffer 300 3L out => ok 0=0
        path_create_directory d 'e/' => ok
        path_create_directory d 'e' => EXIST
        path_rename d 'f' d 'e' => ISDIR
        path_rename d 'e' d 'f' => NOTDIR
        path_rename d 'e' d 'e/in' => INVAL
        path_rename d 'f' d 'e/../e//g' => ok
        path_rename d 'e/' d 'h/' => ok
        path_remove_directory d 'h' => NOTEMPTY
        path_remove_directory d 'h/g' => NOTDIR
        path_unlink_file d 'h' => ISDIR
        path_unlink_file d 'h/g/' => NOTDIR
        path_unlink_file d 'h/g' => ok
        path_remove_directory d 'h/' => ok
        fd_pread f >9 0L out => ok 64='hello'";
    run(script, &["/tmp", "/workspace"], true);
}

#[test]
fn links_work_in_scratch() {
    let script = "
        path_symlink 'f' d 's' => ok
        path_readlink d 's' buffer 9 out => ok 0=1 64='f'
        path_readlink d 'f' buffer 9 out => INVAL
        path_filestat_get d 0 's' out => ok 16=7 32=1
        path_open d 0 's' 0 2L 0L 0 out => LOOP
        path_link d 1 's' d 'h' => ok
        file: fd_filestat_get f out => ok 24=2
        path_filestat_get d 0 'h' out => ok 8=file.8 16=4 32=5
        path_link d 0 'f' d 'h' => EXIST
        path_symlink 'f' d 't/' => NOENT
        path_symlink '/' d 't' => PERM
        path_symlink 't' d 't' => ok
        path_open d 1 't' 0 2L 0L 0 out => LOOP";
    run(script, &["/tmp"], true);
}

#[test]
fn links_are_refused_in_a_mount() {
    let script = "
        path_symlink 'f' d 's' => PERM
        path_link d 0 'f' d 'h' => PERM
        fd_readdir d buffer 300 3L out => ok 0=0";
    run(script, &["/workspace"], true);
}

/// The adapter answers these by itself, or not at all.
#[test]
fn a_plain_module_can_allocate_poll_and_rewind() {
    let script = "
        fd_allocate f 1L 2L => ok
        fd_filestat_get f out => ok 32=5
        fd_allocate f 90L 10L => ok
        fd_allocate f 0L 0L => INVAL
        fd_allocate f -1L 9L => FBIG
        poll_oneoff [7,1,5,0,0,0,8,1,99,0,0,0,9,0,1,99999999999,0,0] buffer 3 out => ok 0=2 64=7 80=95 96=8 104&65535=8
        poll_oneoff [7,3,0,0,0,0] buffer 1 out => INVAL
        fd_allocate f 0L 200000L => ok
        fd_read f [100000+300000] 1 out => ok 0=199995
        fd_pread f [100000+300000] 1 10L out => ok 0=199990
        fd_write f [0+1,0+1000] 2 out => ok
        fd_write f [0+1,4000000000+1] 2 out => FAULT
        fd_tell f out => ok 0=201001
        fd_seek f 9223372036854775807L 1 out => INVAL
        fd_readdir d buffer 60 0L out => ok
        w: path_open d 0 'g' 1 64L 0L 4 out => ok
        fd_readdir d buffer 300 0L out => ok 0=101
        fd_fdstat_get w out => ok 2&31=4 8&16386=0
        fd_fdstat_set_flags w 32 => INVAL
        fd_fdstat_set_flags 0 4 => NOTSUP
        fd_fdstat_set_rights w 0L 0L => NOTSUP
        fd_fdstat_set_rights 99 0L 0L => BADF
        path_open d 0 'f' 16 0L 0L 0 out => INVAL
        fd_pread 0 >1 0L out => SPIPE
        fd_pwrite 2 <no 0L out => SPIPE
        path_create_directory 0 'e' => NOTDIR
        sock_shutdown f 1 => NOTSOCK
        sock_shutdown 99 1 => BADF
        clock_res_get 9 out => INVAL";
    run(script, &["/tmp", "/workspace"], false);
}

#[test]
fn allocating_past_the_quota_fails_the_call() {
    let alice = Alice::new();
    add(&alice, "plain", &Script::new("fd_allocate f 0L 99999999999L => NOSPC").module());
    let failure = alice.call("bash", json!({"command": "plain > /dev/null"})).failure();
    assert_has(failure, "raise limits.staged_bytes");
    assert!(!alice.path("workspace/d").exists());
}
