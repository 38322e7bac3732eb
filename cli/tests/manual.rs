//! The manual's `console` blocks show what their commands print. `BLESS=1` rewrites them.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

const FAILED: &str = "tachylite: the check failed; see the reports above\n";
const OPEN: &str = "```console\n";

/// Runs the commands of a page, in a folder with the example that the page quotes, and returns the page.
fn check_page(page: &str, example: &str) -> String {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let (folder, file) = (tempfile::tempdir().unwrap(), root.join("docs").join(page));
    let shown = fs::read_to_string(&file).unwrap();
    let source = fs::read_to_string(root.join("shaders/examples").join(example)).unwrap();
    assert!(shown.contains(&source), "{page} does not quote {example}");
    fs::write(folder.path().join(example), source).unwrap();

    let programs = Path::new(env!("CARGO_BIN_EXE_tachylite")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), env::var("PATH").unwrap());
    let run = |line: &str| {
        let output = Command::new("sh").args(["-c", line]).current_dir(&folder).env("PATH", &path).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.success(), !printed.contains(FAILED), "{line}\n{printed}");
        format!("$ {line}\n{printed}")
    };
    let mut pieces = shown.split(OPEN);
    let mut actual = pieces.next().unwrap().to_owned();
    let is_blessing = env::var_os("BLESS").is_some();
    for (session, prose) in pieces.map(|piece| piece.split_once("```").unwrap()) {
        let printed: String = session.lines().filter_map(|line| line.strip_prefix("$ ")).map(run).collect();
        assert!(is_blessing || printed == session, "{page} shows\n{session}\nbut the commands print\n{printed}");
        actual += &format!("{OPEN}{printed}```{prose}");
    }
    if is_blessing {
        fs::write(file, &actual).unwrap();
    }
    actual
}

#[test]
fn the_debugging_guide_shows_what_its_commands_print() {
    assert!(check_page("debugging.md", "sum.comp").contains(FAILED));
}

#[test]
fn the_walkthrough_shows_what_its_commands_print() {
    let page = check_page("architecture/walkthrough.md", "relu.comp");
    // What the prose quotes must be in a listing, so that blessing cannot quietly leave it behind.
    let (listings, prose): (Vec<_>, Vec<_>) = page.split("```").enumerate().partition(|(at, _)| at % 2 == 1);
    let quoted = prose.iter().flat_map(|(_, text)| text.split('`').skip(1).step_by(2));
    for words in quoted.filter(|words| words.contains('%') || words.starts_with(['v', '0', '$'])) {
        assert!(listings.iter().any(|(_, listing)| listing.contains(words)), "no listing has `{words}`");
    }
}
