//! Holds back the signals that end the process, for as long as temporary files with secrets exist.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::{consts, flag, low_level};

struct Flags {
    /// While this is set, a signal has its usual effect.
    is_idle: Arc<AtomicBool>,
    /// The number of the signal that is held back, or 0.
    pending: Arc<AtomicUsize>,
}

static FLAGS: LazyLock<Flags> = LazyLock::new(|| {
    let flags = Flags { is_idle: Arc::new(true.into()), pending: Arc::default() };
    let signals = consts::TERM_SIGNALS.iter();
    #[cfg(unix)]
    let signals = signals.chain(&[consts::SIGHUP]);
    let ignored = ignored_signals();
    for &signal in signals.filter(|signal| ignored & (1 << (**signal - 1)) == 0) {
        // Without a handler, the next run removes the files.
        let _ = flag::register_conditional_default(signal, Arc::clone(&flags.is_idle))
            .and_then(|_| flag::register_usize(signal, Arc::clone(&flags.pending), signal.unsigned_abs() as usize));
    }
    flags
});

/// The signals that the parent has told this process to ignore, as `nohup` does, with a bit for each. Only Linux shows them.
fn ignored_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or_default()
}

/// When this is dropped, a signal that came meanwhile ends the process.
pub struct HeldSignals(());

impl HeldSignals {
    pub fn start() -> Self {
        FLAGS.is_idle.store(false, Ordering::SeqCst);
        Self(())
    }

    /// Fails if a signal has come, so that the work is undone.
    pub fn check(&self) -> std::io::Result<()> {
        if FLAGS.pending.load(Ordering::SeqCst) == 0 { Ok(()) } else { Err(std::io::ErrorKind::Interrupted.into()) }
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        FLAGS.is_idle.store(true, Ordering::SeqCst);
        if let Ok(signal @ 1..) = i32::try_from(FLAGS.pending.load(Ordering::SeqCst)) {
            let _ = low_level::emulate_default_handler(signal);
        }
    }
}
