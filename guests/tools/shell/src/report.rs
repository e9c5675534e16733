//! Turns what a command did into text for the model.

use crate::mount::Ledger;

const STDOUT_LIMIT: usize = 14_000;
const STDERR_LIMIT: usize = 2_000;

const WHAT_THERE_IS: &str = "[This shell runs in a sandbox and starts no other program: there is no git, curl, \
    Python, compiler or package manager. It has bash's builtins, coreutils (cat, ls, cp, sort, cut, wc and \
    the like), grep, rg, sed, awk, jq, yq, find, xargs, diff, patch, bc, tar, gzip and zip. \
    `compgen -c` lists them all.]";

pub fn damage(path: &str) -> String {
    format!(
        "Nothing was changed: this would have damaged {path}, by writing U+FFFD in place of bytes that are not \
        UTF-8. Text commands such as sort, sed, awk, cut and split work only on UTF-8 here. cat, cp, tee and dd \
        keep any bytes, the edit_file tool keeps a file's encoding, and `iconv -f latin1 -t utf-8` converts one."
    )
}

#[derive(Default)]
pub struct Output {
    stdout: Stream<STDOUT_LIMIT>,
    stderr: Stream<STDERR_LIMIT>,
}

impl Output {
    pub fn add(&mut self, stdout: &[u8], stderr: &[u8]) {
        self.stdout.add(stdout);
        self.stderr.add(stderr);
    }

    pub fn report(&self, status: i32, ledger: &Ledger) -> String {
        let (mut text, stderr) = (self.stdout.text(), self.stderr.text());
        let silent = text.is_empty() && stderr.is_empty();
        let mut add = |part: &str| {
            let apart = text.is_empty() || text.ends_with('\n');
            text.extend([if apart { "" } else { "\n" }, part]);
        };
        if !stderr.is_empty() {
            add(&format!("[stderr]\n{stderr}"));
        }
        if status == 127 || stderr.contains(": command not found") {
            add(WHAT_THERE_IS);
        }
        match status {
            0 if silent => add("[Done, with no output.]"),
            0 => {}
            1 if silent => add("[Exit status 1, with no output. From grep or test, that means no match.]"),
            _ => add(&format!("[Exit status {status}.]")),
        }
        if status != 0 && ledger.wrote() {
            add(
                "[Because it failed, none of its file changes were kept. To keep them, end it with `|| true`.]",
            );
        } else if status == 0 && ledger.changed_a_mode() {
            add("[File modes cannot be saved from this shell, so they lasted only for this command.]");
        }
        text
    }
}

/// The start and the end of a stream, `LIMIT` bytes in all.
#[derive(Default)]
struct Stream<const LIMIT: usize> {
    start: Vec<u8>,
    end: Vec<u8>,
    length: u64,
}

impl<const LIMIT: usize> Stream<LIMIT> {
    const END: usize = LIMIT / 4;

    fn add(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        let (start, rest) = bytes.split_at(bytes.len().min(LIMIT - Self::END - self.start.len()));
        self.start.extend(start);
        self.end.extend(&rest[rest.len().saturating_sub(Self::END)..]);
        self.end.drain(..self.end.len().saturating_sub(Self::END));
    }

    fn text(&self) -> String {
        if self.length <= LIMIT as u64 {
            return String::from_utf8_lossy(&[&self.start[..], &self.end].concat()).into();
        }
        let (start, end) = (String::from_utf8_lossy(&self.start), String::from_utf8_lossy(&self.end));
        let start = start.rsplit_once('\n').map_or(&*start, |(lines, _)| lines).trim_end_matches('\u{fffd}');
        let end =
            end.split_once('\n').map(|(_, lines)| lines).filter(|lines| !lines.is_empty()).unwrap_or(&end);
        format!(
            "{start}\n[Cut here: there are {} bytes in all. Pipe it through grep or sed -n to see the rest.]\n{}",
            self.length,
            end.trim_start_matches('\u{fffd}')
        )
    }
}
