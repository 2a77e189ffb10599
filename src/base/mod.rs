//! Helpers that know nothing of registries or nodes.

pub mod base64;
pub mod charset;
pub mod digest;
pub mod git;
mod host_system;
mod io;
mod keyword;
pub mod limits;
mod lines;
mod listing;
mod memo;
pub mod outline;
pub mod parallel;
mod path_patterns;
mod pattern;
pub mod printable;
mod real_path;
mod selection;
mod shell;
mod suggest;

pub use self::host_system::{CachedSystem, HostSystem, LocalSystem, ReadError, read_text};
#[cfg(any(feature = "probe", feature = "vault"))]
pub use self::io::causes;
pub use self::io::{open_pipe, read_bounded, read_file, reason, too_large};
pub use self::keyword::Keyword;
pub use self::lines::line_spans;
pub use self::listing::{Listing, is_skipped};
pub use self::memo::Memo;
pub use self::path_patterns::PathPatterns;
pub use self::pattern::{Pattern, any_of, pattern, selector};
pub use self::real_path::{MAX_LINKS, PathText, RealPath, path_in_repository, work_tree_of};
pub use self::selection::Selection;
pub use self::shell::shell_word;
pub use self::suggest::{choices, counted, first_of, is_typo_of, near_miss, one_of, squeeze};
