//! A progress bar on a terminal, for work that waits on stores or registries.

use std::io::{self, IsTerminal};

use super::to_stderr;

const WIDTH: usize = 24;

/// The bar is erased once all is done.
pub fn show(done: usize, all: usize) {
    if io::stderr().is_terminal() {
        let filled = "#".repeat(WIDTH * done / all.max(1));
        let bar = if done < all { format!("[{filled:-<WIDTH$}] {done} of {all} requests") } else { String::new() };
        to_stderr(&format!("\r{:60}\r{bar}", ""));
    }
}
