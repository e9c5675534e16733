//! Turns what a command did into text for the model.

const STDOUT_LIMIT: usize = 14_000;
const STDERR_LIMIT: usize = 2_000;

const WHAT_THERE_IS: &str = "[This shell runs in a sandbox, with no compiler, node or apt. It has bash, coreutils, \
    grep, rg, sed, awk, jq, find, diff, patch, bc, tar, zip, python3, pip, js, curl, git and tool. \
    `compgen -c` lists every command.]";

#[derive(Default)]
pub struct Output {
    pub stdout: Stream<STDOUT_LIMIT>,
    pub stderr: Stream<STDERR_LIMIT>,
}

impl Output {
    pub fn report(&self, status: u8) -> String {
        let (mut text, stderr) = (self.stdout.text(), self.stderr.text());
        let silent = text.is_empty() && stderr.is_empty();
        let mut add = |part: &str| {
            let apart = text.is_empty() || text.ends_with('\n');
            text.extend([if apart { "" } else { "\n" }, part]);
        };
        if !stderr.is_empty() {
            add(&format!("[stderr]\n{stderr}"));
        }
        if stderr.contains(": command not found") {
            add(WHAT_THERE_IS);
        }
        match status {
            0 if silent => add("[Done, with no output.]"),
            0 => {}
            1 if silent => add("[Exit status 1, with no output. From grep or test, that means no match.]"),
            _ => add(&format!("[Exit status {status}.]")),
        }
        text
    }
}

/// The start and the end of a stream, `LIMIT` bytes in all.
#[derive(Default)]
pub struct Stream<const LIMIT: usize> {
    start: Vec<u8>,
    end: Vec<u8>,
    length: u64,
}

impl<const LIMIT: usize> Stream<LIMIT> {
    const END: usize = LIMIT / 4;

    pub fn add(&mut self, bytes: &[u8]) {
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
