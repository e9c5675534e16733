//! The module's memory. Every access is checked, and one out of bounds fails as `EFAULT`.

use super::errno::{Errno, Error};

const MAX_BUFFERS: u32 = 1024;
const MAX_PATH_BYTES: u32 = 4096;

/// An address and a length.
pub(super) type Span = (u32, u32);

pub(super) struct Memory<'a>(pub &'a mut [u8]);

impl Memory<'_> {
    pub fn bytes(&mut self, (at, size): Span) -> Result<&mut [u8], Error> {
        let rest = self.0.get_mut(at as usize..);
        Ok(rest.and_then(|rest| rest.get_mut(..size as usize)).ok_or(Errno::FAULT)?)
    }

    pub fn put(&mut self, at: u32, bytes: &[u8]) -> Result<(), Error> {
        self.bytes((at, bytes.len() as u32))?.copy_from_slice(bytes);
        Ok(())
    }

    pub fn put_size(&mut self, at: u32, size: usize) -> Result<(), Error> {
        self.put(at, &(size as u32).to_le_bytes())
    }

    /// Writes a structure whose fields are all aligned to 8 bytes.
    pub fn put_words(&mut self, at: u32, words: &[u64]) -> Result<(), Error> {
        self.put(at, &Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())))
    }

    pub fn words(&mut self, at: u32, count: u32) -> Result<Vec<u64>, Error> {
        let bytes = self.bytes((at, count.saturating_mul(8)))?;
        Ok(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
    }

    /// The buffers that a list of `iovec`s names, without the empty ones.
    pub fn buffers(&mut self, (at, count): Span) -> Result<Vec<Span>, Error> {
        if count > MAX_BUFFERS {
            return Err(Errno::INVAL.into());
        }
        let buffers = self.words(at, count)?.into_iter().map(|word| (word as u32, (word >> 32) as u32));
        let buffers: Vec<_> = buffers.filter(|(_, size)| *size > 0).collect();
        if buffers.iter().map(|(_, size)| u64::from(*size)).sum::<u64>() > i32::MAX as u64 {
            return Err(Errno::INVAL.into());
        }
        // A bad buffer is refused before any of the others is used.
        buffers.iter().try_for_each(|buffer| self.bytes(*buffer).map(drop))?;
        Ok(buffers)
    }

    pub fn path(&mut self, (at, size): Span) -> Result<String, Error> {
        if size > MAX_PATH_BYTES {
            return Err(Errno::NAMETOOLONG.into());
        }
        Ok(str::from_utf8(self.bytes((at, size))?).or(Err(Errno::ILSEQ))?.to_owned())
    }
}
