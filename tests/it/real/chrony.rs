//! `check` and the real chronyd agree on generated options. chronyd only parses its file.

use bootdata::{Input, Options};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::debian;
use crate::support::{Sandbox, seeded};

/// Options that are newer than Debian's chrony are left out.
#[rustfmt::skip]
const OPTIONS: [&str; 36] = [
    "iburst", "IBURST", "burst", "prefer", "nts", "xleave", "trust", "require", "noselect", "auto_offline", "copy",
    "minpoll 4", "maxpoll 10", "minpoll -2", "port 1123", "maxsources 2", "key 1", "maxdelay 0.3", "offset -1e-3",
    "filter 5", "version 4", "extfield F323", "minpoll", "4", "minpoll four", "maxdelay x", "key 0", "extfield 1",
    "--iburst", "iburst,", "i-burst", "min-poll 4", "pool", "minpoll 4.5", "minpoll 4,", "",
];

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    #[ignore = "needs chronyd"]
    fn check_refuses_exactly_the_options_that_chronyd_refuses(options in prop::collection::vec(select(&OPTIONS[..]), 1..3)) {
        let sandbox = Sandbox::new().file("chrony.conf", format!("pool 127.0.0.1 {}\n", options.join(" ")));
        let chronyd = sandbox.command(&debian("usr/sbin/chronyd")).args(["-p", "-f", "chrony.conf"]).output().unwrap();
        let user_data = toml::to_string(&json!({ "settings": { "ntp": { "options": options } } })).unwrap();
        let report = bootdata::check(&Input::memory("case.toml", user_data), &Options::default());
        prop_assert_eq!(chronyd.status.success(), report.findings().is_empty(), "{}\n{:?}", report, chronyd);
    }
}
