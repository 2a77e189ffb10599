//! One manual page for all commands, from the same definitions as `--help`.

use clap::{Args, Command};
use clap_mangen::Man;

use super::shared::CommonArguments;

const DESCRIPTION: &str = r#".SH DESCRIPTION
A spec is Bottlerocket user data plus tables for mirrors, logins and CAs. \fBbootdata init\fR prints one to start from.
Data goes to standard output, and all else to standard error.
.PP
Secrets and certificates are named by their source: a path, env://NAME, secretsmanager://NAME, ssm://NAME,
vault://MOUNT/PATH, k8s://NAMESPACE/NAME or sops://PATH. #KEY or #/JSON/POINTER after a source picks one field.
The stores are reached as by their own clients, through AWS_*, VAULT_* and KUBECONFIG.
"#;

pub fn page(command: Command) -> String {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let shared = CommonArguments::augment_args(Command::new("shared").disable_help_flag(true));
    let man = Man::new(command.clone());
    let mut page = roff(|out| man.render_title(out).and_then(|()| man.render_name_section(out))) + DESCRIPTION;
    add_command(&command, &shared, &mut page);
    let status = command.get_after_help().unwrap_or_default().to_string();
    page + ".SH \"SHARED OPTIONS\"\n"
        + &options(shared)
        + ".SH \"EXIT STATUS\"\n"
        + status.trim_start_matches("Exit status: ")
        + "\n"
}

fn roff(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut out = Vec::new();
    write(&mut out).expect("writing to memory cannot fail");
    String::from_utf8_lossy(&out).into_owned()
}

fn options(command: Command) -> String {
    roff(|out| Man::new(command).render_options_section(out)).replace(".SH OPTIONS\n", "").replace(".SH ", ".SS ")
}

fn add_command(command: &Command, shared: &Command, page: &mut String) {
    if command.has_subcommands() {
        command.get_subcommands().for_each(|inner| add_command(inner, shared, page));
    } else if !command.is_hide_set() {
        let ids: Vec<_> = shared.get_arguments().map(clap::Arg::get_id).collect();
        let has_shared = ids.iter().all(|id| command.get_arguments().any(|flag| flag.get_id() == *id));
        let own = command.clone().mut_args(|flag| {
            let is_hidden = flag.get_id() == "help" || (has_shared && ids.contains(&flag.get_id()));
            flag.hide(is_hidden)
        });
        let usage = command.clone().render_usage().to_string();
        *page += &format!(
            ".SH \"{}\"\n.nf\n{}\n.fi\n.PP\n{}.{}\n{}.PP\n.nf\n{}\n.fi\n",
            command.get_bin_name().unwrap_or_default().to_uppercase(),
            usage.replace('-', r"\-"),
            command.get_about().unwrap_or_default(),
            if has_shared { " It takes the shared options." } else { "" },
            options(own),
            command.get_after_help().unwrap_or_default().to_string().replace('-', r"\-")
        );
    }
}
