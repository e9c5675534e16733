//! Random numbers that are fit for secrets.

use wasip2::random::random;

pub fn bytes(count: usize) -> Vec<u8> {
    random::get_random_bytes(count as u64)
}

pub fn u64() -> u64 {
    random::get_random_u64()
}

/// The backend that getrandom 0.3 and 0.4 call when built with `getrandom_backend="custom"`.
#[cfg(all(feature = "getrandom", target_os = "unknown"))]
#[allow(unsafe_code, reason = "getrandom finds its backend by this symbol, and passes a raw buffer")]
#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_v03_custom(
    buffer: *mut u8,
    length: usize,
) -> Result<(), getrandom::Error> {
    let random = bytes(length);
    // SAFETY: getrandom passes a buffer that is valid for `length` bytes, and the slice has as many.
    unsafe { buffer.copy_from_nonoverlapping(random[..length].as_ptr(), length) };
    Ok(())
}
