//! A WASI command that knows nothing of Alice. Its first argument says what it does; with none it shouts.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::process::ExitCode;
use std::time::Duration;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match run(&Vec::from_iter(arguments.iter().map(String::as_str))) {
        Ok(status) => status.into(),
        Err(error) => {
            eprintln!("stranger: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[&str]) -> io::Result<u8> {
    match *arguments {
        [] => {
            let mut buffer = vec![0; 1 << 16];
            while let count @ 1.. = io::stdin().read(&mut buffer)? {
                buffer[..count].make_ascii_uppercase();
                io::stdout().write_all(&buffer[..count])?;
            }
        }
        ["read", path] => io::stdout().write_all(&fs::read(path)?)?,
        ["write", path] => fs::write(path, "from a stranger\n")?,
        ["write", path, then] => return fs::write(path, "half").and_then(|()| run(&[then])),
        ["edit", path] => {
            let mut file = File::options().read(true).write(true).open(path)?;
            file.read_exact(&mut [0; 2])?;
            file.write_all(b"-")?;
            file.seek(SeekFrom::End(-1))?;
            file.write_all(b"!")?;
            File::options().append(true).open(path)?.write_all(b"end\n")?;
            file.rewind()?;
            io::copy(&mut file, &mut io::stdout())?;
        }
        ["list", path] => {
            for entry in fs::read_dir(path)? {
                println!("{}", entry?.file_name().display());
            }
        }
        ["move", from, to] => fs::rename(from, to)?,
        ["variables"] => std::env::vars().for_each(|(name, value)| println!("{name}={value}")),
        ["connect", address] => drop(std::net::TcpStream::connect(address)?),
        ["exit", status] => return status.parse().map_err(io::Error::other),
        ["sleep"] => std::thread::sleep(Duration::from_secs(600)),
        ["spin"] => loop {
            std::hint::spin_loop();
        },
        ["flood"] => loop {
            io::stdout().write_all(&[b'\n'; 1 << 16])?;
        },
        ["hog"] => loop {
            std::mem::forget(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));
        },
        ["hold", mebibytes] => {
            let size = mebibytes.parse::<usize>().map_err(io::Error::other)? << 20;
            std::mem::forget(std::hint::black_box(Vec::<u8>::with_capacity(size)));
            return run(&["sleep"]);
        }
        _ => panic!("no such trick"),
    }
    io::stdout().flush().map(|()| 0)
}
