//! One manual page for all commands, from the same definitions as `--help`.

use clap::Command;
use clap_mangen::Man;

pub fn page(command: Command) -> String {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let (man, mut roff) = (Man::new(command.clone()), Vec::new());
    // Writing to memory cannot fail.
    let _ = (man.render_title(&mut roff), man.render_name_section(&mut roff), man.render_synopsis_section(&mut roff));
    let mut page = String::from_utf8_lossy(&roff).into_owned();
    command.get_subcommands().for_each(|inner| add_command(inner, &mut page));
    page + &format!(".SH \"EXIT STATUS\"\n{}\n", command.get_after_help().unwrap_or_default())
}

fn add_command(command: &Command, page: &mut String) {
    if command.has_subcommands() {
        command.get_subcommands().for_each(|inner| add_command(inner, page));
    } else if !command.is_hide_set() {
        let (man, mut roff) = (Man::new(command.clone()), Vec::new());
        let _ = (
            man.render_description_section(&mut roff),
            man.render_synopsis_section(&mut roff),
            man.render_options_section(&mut roff),
        );
        let sections = String::from_utf8_lossy(&roff).replace(".SH DESCRIPTION\n", "").replace(".SH ", ".SS ");
        *page += &format!(".SH \"{}\"\n{sections}", command.get_bin_name().unwrap_or_default().to_uppercase());
    }
}
