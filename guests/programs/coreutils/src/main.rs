//! uutils' coreutils and findutils as one program, which the name that it is started by turns into one command.

mod chmod;
mod cli;
mod find;
mod identity;
mod install;
mod timeout;
mod wrappers;

use std::io::{self, Write};
use std::process::exit;

use uucore::error::{UResult, USimpleError, get_exit_code};
use uucore::show_error;

/// The status of a program that aborts on Unix.
const ABORTED: i32 = 134;

fn main() {
    let path = alice_program::start();
    let name = match path.rsplit('/').next().unwrap_or_default() {
        "[" => "test",
        name => name,
    };
    // A trap would fail the whole call, where a crash on Unix fails only its own command.
    std::panic::set_hook(Box::new(|panic| {
        show_error!("{panic}");
        exit(ABORTED);
    }));
    if matches!(name, "cut" | "paste" | "uniq") {
        // GNU 9.1's count bytes in every locale, and uutils' do so only in this one.
        // SAFETY: there is no other thread.
        unsafe { std::env::set_var("LC_ALL", "C") };
    }
    uucore::locale::set_message_source(include!(concat!(env!("OUT_DIR"), "/messages.rs")));
    uucore::locale::setup_localization(name).expect("the messages are embedded");
    let status = run_uutils(name).unwrap_or_else(|| report(run_own(name)));
    if let Err(error) = io::stdout().flush() {
        show_error!("write error: {error}");
        exit(1);
    }
    exit(status);
}

fn run_uutils(name: &str) -> Option<i32> {
    let main: fn(std::env::ArgsOs) -> i32 = match name {
        "b2sum" => uu_b2sum::uumain,
        "base32" => uu_base32::uumain,
        "base64" => uu_base64::uumain,
        "basename" => uu_basename::uumain,
        "basenc" => uu_basenc::uumain,
        "cat" => uu_cat::uumain,
        "cksum" => uu_cksum::uumain,
        "comm" => uu_comm::uumain,
        "cp" => uu_cp::uumain,
        "csplit" => uu_csplit::uumain,
        "cut" => uu_cut::uumain,
        "date" => uu_date::uumain,
        "dd" => uu_dd::uumain,
        "dirname" => uu_dirname::uumain,
        "du" => uu_du::uumain,
        "echo" => uu_echo::uumain,
        "env" => uu_env::uumain,
        "expand" => uu_expand::uumain,
        "expr" => uu_expr::uumain,
        "factor" => uu_factor::uumain,
        "false" => uu_false::uumain,
        "fold" => uu_fold::uumain,
        "head" => uu_head::uumain,
        "join" => uu_join::uumain,
        "ln" => uu_ln::uumain,
        "ls" => uu_ls::uumain,
        "md5sum" => uu_md5sum::uumain,
        "mkdir" => uu_mkdir::uumain,
        "mktemp" => uu_mktemp::uumain,
        "mv" => uu_mv::uumain,
        "nl" => uu_nl::uumain,
        "numfmt" => uu_numfmt::uumain,
        "od" => uu_od::uumain,
        "paste" => uu_paste::uumain,
        "printenv" => uu_printenv::uumain,
        "printf" => uu_printf::uumain,
        "pwd" => uu_pwd::uumain,
        "readlink" => uu_readlink::uumain,
        "realpath" => uu_realpath::uumain,
        "rm" => uu_rm::uumain,
        "rmdir" => uu_rmdir::uumain,
        "seq" => uu_seq::uumain,
        "sha1sum" => uu_sha1sum::uumain,
        "sha224sum" => uu_sha224sum::uumain,
        "sha256sum" => uu_sha256sum::uumain,
        "sha384sum" => uu_sha384sum::uumain,
        "sha512sum" => uu_sha512sum::uumain,
        "shuf" => uu_shuf::uumain,
        "sleep" => uu_sleep::uumain,
        "sort" => uu_sort::uumain,
        "split" => uu_split::uumain,
        "stat" => uu_stat::uumain,
        "sum" => uu_sum::uumain,
        "tac" => uu_tac::uumain,
        "tail" => uu_tail::uumain,
        "tee" => uu_tee::uumain,
        "test" => uu_test::uumain,
        "touch" => uu_touch::uumain,
        "tr" => uu_tr::uumain,
        "true" => uu_true::uumain,
        "truncate" => uu_truncate::uumain,
        "tsort" => uu_tsort::uumain,
        "unexpand" => uu_unexpand::uumain,
        "uniq" => uu_uniq::uumain,
        "unlink" => uu_unlink::uumain,
        "wc" => uu_wc::uumain,
        "yes" => uu_yes::uumain,
        _ => return None,
    };
    Some(main(std::env::args_os()))
}

fn run_own(name: &str) -> UResult<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match name {
        "arch" => identity::arch(),
        "chmod" => chmod::run(),
        "find" => find::run(&arguments),
        "groups" | "logname" | "whoami" => identity::whoami(),
        "hostname" => identity::hostname(),
        "id" => identity::id(),
        "install" => install::run(),
        "nice" => wrappers::nice(),
        "nohup" => wrappers::nohup(),
        "nproc" => identity::nproc(),
        "stdbuf" => wrappers::stdbuf(),
        "sync" => wrappers::sync(),
        "timeout" => timeout::run(),
        "uname" => identity::uname(),
        "xargs" => {
            uucore::error::set_exit_code(findutils::xargs::xargs_main(&arguments));
            Ok(())
        }
        _ => Err(USimpleError::new(127, "not a command of this program")),
    }
}

/// Prints a command's error as uutils' own commands do, and returns its status.
fn report(result: UResult<()>) -> i32 {
    let Err(error) = result else { return get_exit_code() };
    let message = error.to_string();
    if !message.is_empty() {
        show_error!("{message}");
    }
    error.code()
}
