//! What the program says about itself.

use crate::program::Folder;

fn output(line: &str) -> String {
    Folder::new().run(line).succeeded().stdout
}

fn subcommands() -> Vec<String> {
    let help = output("--help");
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    let names: Vec<String> = names.map(String::from).collect();
    assert!(names.iter().any(|name| name == "train"), "{help}");
    names
}

#[test]
fn the_version_is_the_packages() {
    assert_eq!(output("--version"), concat!("cotangent ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[test]
fn every_subcommand_shows_an_example_of_itself() {
    for name in subcommands() {
        let help = output(&format!("{name} --help"));
        let examples = help.split_once("\nExample").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("  cotangent {name} ")), "{help}");
    }
}

#[test]
fn completions_name_every_subcommand() {
    let names = subcommands();
    for shell in ["bash", "zsh", "fish"] {
        let script = output(&format!("completions {shell}"));
        names.iter().for_each(|name| assert!(script.contains(name), "{shell} lacks {name}"));
    }
    Folder::new().run("completions cmd").failed(2, &["bash"]);
}
