//! The one error type. Its parts are those of a PostgreSQL error report.

pub type Result<T> = std::result::Result<T, Error>;

/// The class of an error; each maps to one SQLSTATE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    InvalidParameter,
    UndefinedVariable,
    UndefinedObject,
    NameTaken,
    NotPermitted,
    WrongType,
    Limit,
    Syntax,
    Corrupt,
    Unsupported,
    /// The session is not in the state that the call needs.
    WrongState,
    /// Another transaction got in the way, and trying again may succeed.
    Concurrent,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: Kind,
    /// In lower case, without a full stop.
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), detail: None, hint: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Kind::InvalidParameter, message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(Kind::Limit, message)
    }

    pub fn corrupt(detail: impl Into<String>) -> Self {
        Self::new(Kind::Corrupt, "stored data is corrupt").detail(detail)
    }

    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = Some(detail.into());
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}

/// Fails with [`Kind::Corrupt`] unless a property of decoded data holds.
pub fn verify(holds: bool, what: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::corrupt(format!("Invalid {what}."))) }
}
