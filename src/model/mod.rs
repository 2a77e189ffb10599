//! The terms that specs and user data are made of, and their parsers.

pub mod certificate;
pub mod encoding;
mod expr;
pub mod fields;
mod form;
pub mod lifetime;
mod os;
pub mod proxy;
pub mod registry;
pub mod settings;
pub mod source;
mod target;
mod value_role;
mod variant;
mod version;

pub use self::encoding::Encoding;
pub use self::expr::{Expr, ValueOptions};
pub use self::form::Form;
pub use self::os::{OUTPUT_EXTENSIONS, Os};
pub use self::proxy::Proxy;
pub use self::target::{Target, Via};
pub use self::value_role::ValueRole;
pub use self::variant::{Families, Variant};
pub use self::version::{Version, v};
