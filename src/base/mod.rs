//! Helpers that know nothing of registries or nodes.

pub mod base64;
pub mod charset;
pub mod digest;
mod host_system;
mod io;
mod keyword;
pub mod limits;
mod memo;
pub mod parallel;
mod pattern;
pub mod printable;
mod suggest;

pub use self::host_system::{CachedSystem, HostSystem, LocalSystem, ReadError};
pub use self::io::{read_bounded, read_file, reason};
pub use self::keyword::Keyword;
pub use self::memo::Memo;
pub use self::pattern::pattern;
pub use self::suggest::{choices, is_typo_of, near_miss, one_of, squeeze};
