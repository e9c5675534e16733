//! Compiles jq and Oniguruma from patched/j9-sys, in place of their `configure` scripts.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const JQ: &str = "builtin bytecode compile execute jq_test jv jv_alloc jv_aux jv_dtoa jv_dtoa_tsd jv_file jv_parse \
    jv_print jv_unicode lexer linker locfile main parser util decNumber/decContext decNumber/decNumber";

const ONIGURUMA: &str = "ascii onig_init regcomp regenc regerror regexec regparse regsyntax regtrav regversion st \
    unicode unicode_fold1_key unicode_fold2_key unicode_fold3_key unicode_unfold_key utf8";

/// What wasi-libc has, of the things that jq asks about.
const AVAILABLE: &str = "ACOS ACOSH ALLOCA_H ASIN ASINH ATAN ATAN2 ATANH CBRT CEIL COPYSIGN COS COSH DREM ERF ERFC EXP \
    EXP10 EXP2 EXPM1 FABS FDIM FLOOR FMA FMAX FMIN FMOD FREXP GETTIMEOFDAY GMTIME_R HYPOT ILOGB ISATTY J0 J1 JN LDEXP LGAMMA \
    LGAMMA_R LIBONIG LOCALTIME_R LOG LOG10 LOG1P LOG2 LOGB MEMMEM MODF NEARBYINT NEXTAFTER NEXTTOWARD POW REMAINDER RINT \
    ROUND SCALB SCALBLN SCALBN SETENV SIGNIFICAND SIN SINH SQRT STRFTIME STRPTIME TAN TANH TGAMMA TIMEGM TRUNC Y0 Y1 YN";

const ONIGURUMA_CONFIG: &str = "#define HAVE_ALLOCA_H 1\n#define HAVE_STDINT_H 1\n#define HAVE_INTTYPES_H 1\n\
    #define HAVE_SYS_TYPES_H 1\n#define SIZEOF_INT 4\n#define SIZEOF_LONG 4\n#define SIZEOF_LONG_LONG 8\n\
    #define SIZEOF_VOIDP 4\n";

fn compiler(folder: &Path, files: &str, generated: &Path) -> cc::Build {
    let mut build = cc::Build::new();
    build.files(files.split_whitespace().map(|name| folder.join(name).with_extension("c")));
    build.include(generated).opt_level(2).warnings(false).flag("-w").flag("-g0").flag("-flto");
    build
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=patches");
    let root = Path::new("patched/j9-sys/jq");
    let (jq, oniguruma) = (root.join("src"), root.join("modules/oniguruma/src"));
    let generated = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    let builtins = fs::read_to_string(jq.join("builtin.jq"))?.replace('\\', r"\\").replace('"', r#"\""#);
    fs::create_dir_all(generated.join("src"))?;
    fs::write(generated.join("src/builtin.inc"), format!("\"{}\"\n", builtins.replace('\n', "\\n\"\n\"")))?;
    fs::write(generated.join("src/version.h"), "#define JQ_VERSION \"1.7.1\"\n")?;
    fs::write(generated.join("src/config_opts.inc"), "#define JQ_CONFIG \"--host=wasm32-wasi\"\n")?;
    fs::write(generated.join("config.h"), ONIGURUMA_CONFIG)?;

    let mut build = compiler(&jq, JQ, &generated);
    for name in AVAILABLE.split_whitespace() {
        build.define(&format!("HAVE_{name}"), "1");
    }
    for name in ["IEEE_8087", "USE_DECNUM", "_GNU_SOURCE", "_WASI_EMULATED_SIGNAL"] {
        build.define(name, "1");
    }
    build.define("main", "jq_main").define("localtime_r", "jq_localtime_r");
    build.include(&oniguruma).include(root).compile("jq");
    compiler(&oniguruma, ONIGURUMA, &generated).compile("onig");
    Ok(())
}
