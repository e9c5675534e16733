//! diff and cmp.

mod align;
mod cmp;
mod formats;
mod lines;
mod options;
mod paths;

pub const DIFF: cli::Command = cli::Command {
    run: |_, arguments| paths::Comparison::new(&options::Options::parse(arguments)?).run(),
    failure: 2,
    usage: "[-u | -U N | -c | -C N | -y | -q] [-rNsaiwbZBp] [-W N] [-I REGEX] [-x GLOB] [-X FILE] [--label NAME] \
            [--strip-trailing-cr] [--suppress-common-lines] [--color=WHEN] [--{old,new,unchanged}-line-format=FORMAT] \
            [--{old,new,unchanged,changed}-group-format=FORMAT] OLD NEW",
};

pub const CMP: cli::Command = cli::Command {
    run: cmp::run,
    failure: 2,
    usage: "[-bls] [-n BYTES] [-i SKIP[:SKIP]] FILE [FILE [SKIP [SKIP]]]",
};
