//! Why a file cannot be read. Each message follows the file's name.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is a folder")]
    Folder,
    #[error("it is not a PDF, docx, xlsx or pptx file")]
    NoDocument,
    #[error("it is {0}, which cannot be read here. Ask for it as {1} or PDF")]
    Unsupported(&'static str, &'static str),
    #[error("it is encrypted. Ask for a copy without a password")]
    Encrypted,
    #[error("its end is missing or damaged, as after a download that broke off. Ask for a new copy")]
    Truncated,
    #[error("it is damaged ({0})")]
    Damaged(String),
    #[error("it is too large: the limit is {} MB", .0 / 1_000_000)]
    FileTooLarge(u64),
    #[error("it unpacks to {} MB, hundreds of times its size, as a zip bomb does", .0 / 1_000_000)]
    ZipBomb(u64),
    #[error("it is too large to read this far. A Python library in the shell may manage")]
    TooMuchXml,
    #[error("it is too large to read in the memory that there is")]
    OutOfMemory,
    #[error("it is too large or too complex to read")]
    TooComplex,
    #[error("there is no page {wanted}. The last is page {last}")]
    NoSuchPage { wanted: usize, last: usize },
    #[error("it has no sheet named {wanted}. Its sheets are {sheets}")]
    NoSuchSheet { wanted: String, sheets: String },
    #[error("it is not a workbook, so it has no sheets")]
    NoSheets,
    #[error("skip does not fit this page. Leave it out")]
    BadSkip,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    pub fn damaged(cause: impl ToString) -> Self {
        let cause = cause.to_string();
        Self::Damaged(cause[..cause.floor_char_boundary(200)].to_owned())
    }
}
