//! Reads and writes one character at a time, so that an error has a position.

use encoding_rs::{EUC_JP, EncoderResult, Encoding, SHIFT_JIS};

/// encoding_rs follows browsers, which read several other names as a wider charset, so only these are taken.
pub const NAMES: &str = "UTF-8 UTF-16 UTF-16LE UTF-16BE UTF-32 UTF-32LE UTF-32BE ASCII ISO-8859-1 ISO-8859-2 ISO-8859-3 \
    ISO-8859-4 ISO-8859-5 ISO-8859-6 ISO-8859-7 ISO-8859-8 ISO-8859-10 ISO-8859-13 ISO-8859-14 ISO-8859-15 ISO-8859-16 \
    WINDOWS-874 WINDOWS-1250 WINDOWS-1251 WINDOWS-1252 WINDOWS-1253 WINDOWS-1254 WINDOWS-1256 WINDOWS-1257 KOI8-R IBM866 \
    WINDOWS-31J SHIFT_JIS EUC-JP GBK GB18030 EUC-KR";

/// Where the Japanese standard differs from Microsoft's tables, which browsers use. The last two are Shift JIS only.
const JIS_VARIANTS: [(char, char); 8] =
    [('～', '〜'), ('∥', '‖'), ('－', '−'), ('￠', '¢'), ('￡', '£'), ('￢', '¬'), ('\\', '¥'), ('~', '‾')];

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Little,
    Big,
    /// Told by a byte order mark, and little-endian without one.
    Marked,
}

#[derive(Clone, Copy)]
pub enum Charset {
    Utf8,
    /// UTF-16 or UTF-32, by the bytes in a unit.
    Wide(usize, Order),
    /// ASCII or Latin-1, by the last code point.
    UpTo(u8),
    Legacy(&'static Encoding, &'static [(char, char)]),
}

impl Charset {
    /// `name` is in upper case.
    pub fn find(name: &str) -> Option<Self> {
        let plain = |name: &str| name.replace(['-', '_'], "");
        let wanted = match &*plain(name) {
            "" => "UTF8".to_owned(),
            "USASCII" | "ANSIX3.41968" => "ASCII".to_owned(),
            "LATIN1" | "L1" | "CP819" => "ISO88591".to_owned(),
            "LATIN2" | "L2" => "ISO88592".to_owned(),
            "LATIN9" => "ISO885915".to_owned(),
            "CP866" => "IBM866".to_owned(),
            "CP932" => "WINDOWS31J".to_owned(),
            "CP936" | "GB2312" => "GBK".to_owned(),
            "CP949" => "EUCKR".to_owned(),
            "SJIS" => "SHIFTJIS".to_owned(),
            other => other.replace("CP", "WINDOWS"),
        };
        let name = NAMES.split(' ').find(|known| plain(known) == wanted)?;
        let order = match &name[name.len() - 2..] {
            "LE" => Order::Little,
            "BE" => Order::Big,
            _ => Order::Marked,
        };
        Some(match name {
            "UTF-8" => Self::Utf8,
            "ASCII" => Self::UpTo(0x7f),
            "ISO-8859-1" => Self::UpTo(0xff),
            "SHIFT_JIS" => Self::Legacy(SHIFT_JIS, &JIS_VARIANTS),
            "EUC-JP" => Self::Legacy(EUC_JP, &JIS_VARIANTS[..6]),
            _ if name.starts_with("UTF-16") => Self::Wide(2, order),
            _ if name.starts_with("UTF-32") => Self::Wide(4, order),
            _ => Self::Legacy(Encoding::for_label(name.as_bytes())?, &[]),
        })
    }

    /// The byte order mark that output starts with.
    pub fn mark(self) -> &'static [u8] {
        match self {
            Self::Wide(size, Order::Marked) => &b"\xff\xfe\0\0"[..size],
            _ => b"",
        }
    }

    /// The charset that the input's byte order mark asks for, and the length of the mark.
    pub fn by_mark(self, input: &[u8]) -> (Self, usize) {
        match self {
            Self::Wide(size, Order::Marked) if input.starts_with(self.mark()) => (self, size),
            Self::Wide(size, Order::Marked) if input.starts_with(&b"\0\0\xfe\xff"[4 - size..]) => {
                (Self::Wide(size, Order::Big), size)
            }
            _ => (self, 0),
        }
    }

    /// The first character, if it is valid, and its length. `None` if the input ends inside it.
    pub fn decode(self, input: &[u8]) -> Option<(Option<char>, usize)> {
        match self {
            Self::Utf8 if input[0].is_ascii() => Some((Some(input[0].into()), 1)),
            Self::Utf8 => {
                let start = &input[..input.len().min(4)];
                match start.utf8_chunks().next()?.valid().chars().next() {
                    Some(character) => Some((Some(character), character.len_utf8())),
                    None => Some((None, str::from_utf8(start).err()?.error_len()?)),
                }
            }
            Self::UpTo(last) => Some(((input[0] <= last).then_some(input[0].into()), 1)),
            Self::Wide(size, order) => {
                let unit = |index: usize| {
                    let bytes = input.get(index * size..(index + 1) * size)?.iter();
                    let push = |unit: u32, byte: &u8| (unit << 8) | u32::from(*byte);
                    Some(if order == Order::Big { bytes.fold(0, push) } else { bytes.rfold(0, push) })
                };
                match unit(0)? {
                    high @ 0xd800..0xdc00 if size == 2 => {
                        let character = char::decode_utf16([high as u16, unit(1)? as u16]).next()?.ok();
                        Some((character, if character.is_some() { 4 } else { 2 }))
                    }
                    unit => Some((char::from_u32(unit), size)),
                }
            }
            Self::Legacy(encoding, variants) => {
                let decode = |length: usize| {
                    let text =
                        encoding.decode_without_bom_handling_and_without_replacement(input.get(..length)?)?;
                    Some((text.chars().next()?, length))
                };
                let found =
                    if input[0].is_ascii() { Some((input[0].into(), 1)) } else { (1..=4).find_map(decode) };
                let Some((character, length)) = found.filter(|(character, _)| !is_gap(encoding, *character))
                else {
                    return Some((None, 1));
                };
                Some((
                    Some(variants.iter().find(|pair| pair.0 == character).map_or(character, |pair| pair.1)),
                    length,
                ))
            }
        }
    }

    /// Says whether the charset has the character.
    pub fn encode(self, character: char, output: &mut Vec<u8>) -> bool {
        match self {
            Self::Utf8 | Self::UpTo(_) | Self::Legacy(..) if character.is_ascii() => {
                output.push(character as u8)
            }
            Self::Utf8 => output.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            Self::UpTo(last) if character <= char::from(last) => output.push(character as u8),
            Self::UpTo(_) => return false,
            Self::Wide(size, order) => {
                let mut push = |unit: u32| match order {
                    Order::Big => output.extend_from_slice(&unit.to_be_bytes()[4 - size..]),
                    _ => output.extend_from_slice(&unit.to_le_bytes()[..size]),
                };
                match size {
                    2 => character.encode_utf16(&mut [0; 2]).iter().for_each(|unit| push((*unit).into())),
                    _ => push(character.into()),
                }
            }
            Self::Legacy(encoding, variants) => {
                let character =
                    variants.iter().find(|pair| pair.1 == character).map_or(character, |pair| pair.0);
                let mut bytes = [0; 8];
                let (result, _, length) = encoding.new_encoder().encode_from_utf8_without_replacement(
                    character.encode_utf8(&mut [0; 4]),
                    &mut bytes,
                    true,
                );
                if result != EncoderResult::InputEmpty || is_gap(encoding, character) {
                    return false;
                }
                output.extend_from_slice(&bytes[..length]);
            }
        }
        true
    }
}

/// Browsers read the bytes that a Windows code page leaves undefined as control characters.
fn is_gap(encoding: &'static Encoding, character: char) -> bool {
    ('\u{80}'..'\u{a0}').contains(&character) && !encoding.name().starts_with("ISO")
}
