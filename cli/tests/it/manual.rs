//! The manual's commands run, and print what it shows.

use std::fs;

use crate::common::{ptxlens, repository, within};

fn page(name: &str) -> String {
    fs::read_to_string(repository().join(name)).unwrap()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language))
}

/// In a `console` block, a line after `$ ptxlens` is a part of what that command prints. It exits
/// with 1 if it is shown to find an error.
#[test]
fn commands_print_what_is_shown() {
    let folder = tempfile::tempdir().unwrap();
    for part in [
        "corpus/binaries",
        "corpus/src",
        "corpus/sm_80",
        "corpus/sm_90",
        "corpus/variants",
        "examples/kernels",
    ] {
        fs::create_dir_all(folder.path().join(part)).unwrap();
        for entry in fs::read_dir(repository().join(part))
            .unwrap()
            .map(Result::unwrap)
            .filter(|entry| entry.path().is_file())
        {
            fs::copy(entry.path(), folder.path().join(part).join(entry.file_name())).unwrap();
        }
    }
    let manual =
        ["README.md", "docs/walkthrough.md", "docs/commands.md", "docs/time.md"].map(page).concat();
    let commands: Vec<_> =
        blocks(&manual, "console").flat_map(|block| block.split("\n$ ptxlens ").skip(1)).collect();
    assert!(commands.len() >= 9);
    for command in commands {
        let lines: Vec<_> = command.lines().collect();
        let status = i32::from(command.contains("\nerror["));
        within(folder.path(), lines[0]).expect(status, &lines[1..]);
    }
}

#[test]
#[ignore = "needs nvcc"]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_program_shown_overruns() {
    let readme = page("README.md");
    let lines: Vec<_> = blocks(&readme, "text\n$ ").next().unwrap().lines().collect();
    let folder = tempfile::tempdir().unwrap();
    let copy =
        format!("mkdir examples; cp -r '{}/examples/kernels' examples", repository().display());
    crate::common::shell(folder.path(), &format!("{copy}; {}", lines[0]));
    within(folder.path(), lines[1].strip_prefix("$ ptxlens ").unwrap()).expect(1, &lines[2..]);
}

#[test]
fn the_configuration_shown_is_valid() {
    let config =
        ptxlens::Config::parse(blocks(&page("docs/configuration.md"), "toml").next().unwrap())
            .unwrap();
    assert_eq!(config.rewrite, Some(true));
    assert_eq!(config.check, Some(true));
}

#[test]
fn every_rule_and_command_is_listed() {
    let (rules, commands) = (page("docs/rules.md"), page("docs/commands.md"));
    for rule in ptxlens::Rule::ALL {
        assert!(rules.contains(&format!("| `{rule}` | {} |", rule.summary())), "{rule}");
    }
    let help = ptxlens("--help").out;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    for command in listed.filter(|&command| command != "help") {
        assert!(commands.contains(&format!("| `{command}")), "{command}");
    }
}
