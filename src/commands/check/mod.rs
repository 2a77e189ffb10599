//! `check`: finds the specs and the user data in files and folders, and checks each without reading a secret.

mod files;
pub mod summary;
mod whole;

use std::sync::Arc;

use self::files::Checker;
use crate::discover::UserData;
use crate::discover::find::Kind;
use crate::load::Input;
use crate::model::Via;
use crate::report::Report;
use crate::request::Options;

#[derive(Default)]
pub struct Checked {
    pub report: Report,
    pub documents: Vec<Document>,
    /// The members of all fleets, selected or not.
    pub members: Vec<Arc<str>>,
}

/// One spec or one document of user data that was found.
pub struct Document {
    file: String,
    line: usize,
    pub kind: Kind,
    name: Option<String>,
    /// This is `None` if the delivery is not known.
    via: Option<Via>,
    /// This is false if none of it is known yet.
    is_checked: bool,
    /// Its text for each way through its conditions. A spec has none.
    pub versions: Vec<UserData>,
}

impl Document {
    fn whole(file: &str, kind: Kind, via: Option<Via>) -> Self {
        Self { file: file.to_owned(), line: 1, kind, name: None, via, is_checked: true, versions: Vec::new() }
    }
}

/// Reports what the node, or the delivery to it, would refuse or misread in a spec, in finished user data for
/// Bottlerocket or AL2023, or in the user data that another file holds. It reads no secret and uses no network.
pub fn check(input: &Input, options: &Options) -> Report {
    check_all(std::slice::from_ref(input), false, options).report
}

/// An input may be a folder. With `skips_other_files`, a named file is treated like one that is found in a folder.
pub(crate) fn check_all(inputs: &[Input], skips_other_files: bool, options: &Options) -> Checked {
    let mut checker = Checker::new(options);
    inputs.iter().for_each(|input| checker.add(input, !skips_other_files));
    checker.run()
}
