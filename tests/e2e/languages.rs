//! Addons that each language's real toolchain builds. `make test-languages` runs these.

/// One test for each row: `name: check(arguments)`.
macro_rules! rows {
    ($($name:ident: $check:expr,)*) => {$(
        #[test]
        #[ignore = "needs the language's toolchain; `make test-languages` runs it"]
        fn $name() {
            $check
        }
    )*};
}

mod cargo_component;
mod conformance;
mod javascript;
mod project;
mod python;
mod replay;
mod templates;
mod tutorial;
mod watch;
