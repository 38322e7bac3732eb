//! Checks that dependencies point one way: in each folder of a crate, no files or subfolders use each other in a cycle.
//!
//! It reads `use` lines and other paths that start with `crate::` or `super::`, and follows re-exports to the file that
//! defines the item. Comments and unit tests do not count.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The source folders to check, relative to this crate.
const SOURCES: [&str; 2] = ["src", "../icd/src"];

type ModulePath = Vec<String>;

/// The code of each module of a crate.
#[derive(Default)]
struct Modules(BTreeMap<ModulePath, String>);

impl Modules {
    fn read(&mut self, folder: &Path, module: &[String]) {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.file_stem().unwrap().to_str().unwrap();
            let child = [module, &[name.to_owned()]].concat();
            if path.is_dir() {
                self.read(&path, &child);
            } else if path.extension().is_some_and(|it| it == "rs") && name != "tests" {
                let module = if matches!(name, "mod" | "lib") { module.to_vec() } else { child };
                self.add(module, &std::fs::read_to_string(&path).unwrap());
            }
        }
    }

    fn add(&mut self, module: ModulePath, text: &str) {
        let lines = text.lines().take_while(|line| !line.ends_with("mod tests {"));
        self.0.insert(module, lines.map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n"));
    }

    /// The paths in a module's code: those that it re-exports, or else those that it uses.
    fn paths(&self, module: &[String], re_exported: bool) -> Vec<Vec<&str>> {
        let is_local = |name: &str| {
            matches!(name, "crate" | "super") || self.0.contains_key(&[module, &[name.to_owned()]].concat())
        };
        let (mut paths, mut words, mut is_public) = (Vec::new(), tokens(&self.0[module]).into_iter().peekable(), false);
        while let Some(&word) = words.peek() {
            let mut found = Vec::new();
            parse_tree(&mut words, Vec::new(), &mut found);
            if is_local(word) && is_public == re_exported {
                paths.extend(found.into_iter().filter(|path| path.len() > 1));
            }
            is_public = word == "pub" || is_public && matches!(word, "(" | "crate" | "super" | ")" | "use");
        }
        paths
    }

    /// The module that defines what `path` names in `module`.
    fn resolve(&self, module: &[String], path: &[&str]) -> ModulePath {
        let Some((&first, rest)) = path.split_first() else { return module.to_vec() };
        let child = [module, &[first.to_owned()]].concat();
        match first {
            "crate" => self.resolve(&[], rest),
            "super" => self.resolve(&module[..module.len() - 1], rest),
            _ if self.0.contains_key(&child) => self.resolve(&child, rest),
            _ => {
                let provides = |export: &&Vec<&str>| match export.split_last().unwrap() {
                    (&"*", from) => tokens(&self.0[&self.resolve(module, from)]).contains(&first),
                    (&name, _) => name == first,
                };
                let exports = self.paths(module, true);
                let export = exports.iter().find(provides);
                export.map_or(module.to_vec(), |it| self.resolve(module, &[&it[..it.len() - 1], &[first]].concat()))
            }
        }
    }

    /// Each use that lies on a cycle. A use joins the two entries of the innermost folder that holds both its ends.
    fn uses_on_cycles(&self) -> BTreeSet<String> {
        let mut edges = BTreeMap::new();
        for from in self.0.keys() {
            for path in self.paths(from, false) {
                let to = self.resolve(from, &path);
                let depth = 1 + from.iter().zip(&to).take_while(|(a, b)| a == b).count();
                let [a, b] = [from, &to].map(|module| module[..depth.min(module.len())].to_vec());
                if a != b {
                    let folder = from[..depth - 1].to_vec();
                    let uses: &mut Vec<_> = edges.entry((folder, a, b)).or_default();
                    uses.push(format!("{} uses {}", from.join("::"), path.join("::")));
                }
            }
        }
        let is_on_cycle = |(folder, from, to): &(ModulePath, ModulePath, ModulePath)| {
            let (mut reached, mut pending) = (BTreeSet::new(), vec![to]);
            while let Some(module) = pending.pop() {
                if reached.insert(module) {
                    pending.extend(edges.keys().filter(|edge| edge.0 == *folder && edge.1 == *module).map(|it| &it.2));
                }
            }
            reached.contains(from)
        };
        edges.iter().filter(|(edge, _)| is_on_cycle(edge)).flat_map(|(_, uses)| uses.clone()).collect()
    }
}

/// Splits code into words, `::` and single characters.
fn tokens(code: &str) -> Vec<&str> {
    let mut rest = code;
    let next = || {
        rest = rest.trim_start();
        let word = rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(rest.len());
        let len = if rest.starts_with("::") { 2 } else { word.max(rest.chars().next()?.len_utf8()) };
        let token;
        (token, rest) = rest.split_at(len);
        Some(token)
    };
    std::iter::from_fn(next).collect()
}

type Tokens<'a> = std::iter::Peekable<std::vec::IntoIter<&'a str>>;

/// Reads a path, or a tree of them such as `a::{b, c::d}`.
fn parse_tree<'a>(words: &mut Tokens<'a>, mut prefix: Vec<&'a str>, paths: &mut Vec<Vec<&'a str>>) {
    if !prefix.is_empty() && words.next_if_eq(&"{").is_some() {
        while words.next_if_eq(&"}").is_none() {
            if words.next_if_eq(&",").is_none() {
                parse_tree(words, prefix.clone(), paths);
            }
        }
        return;
    }
    prefix.extend(words.next());
    if words.next_if_eq(&"::").is_some() { parse_tree(words, prefix, paths) } else { paths.push(prefix) }
}

#[test]
fn no_modules_use_each_other_in_a_cycle() {
    for source in SOURCES {
        let mut modules = Modules::default();
        modules.read(&Path::new(env!("CARGO_MANIFEST_DIR")).join(source), &[]);
        let uses = Vec::from_iter(modules.uses_on_cycles());
        assert!(uses.is_empty(), "in {source}, these lie on cycles:\n{}", uses.join("\n"));
    }
}

#[test]
fn a_cycle_is_found_through_folders_and_re_exports() {
    let mut modules = Modules::default();
    for (module, text) in [
        ("", "pub use a::x::{One, Two};"),
        ("a", ""),
        ("a x", "use crate::{b::Three, c::Four};"),
        ("b", "fn f() { crate::Two::new() }"),
        ("c", "// crate::One\nmod tests {\nuse crate::One;"),
    ] {
        modules.add(module.split_whitespace().map(String::from).collect(), text);
    }
    assert_eq!(Vec::from_iter(modules.uses_on_cycles()), ["a::x uses crate::b::Three", "b uses crate::Two::new"]);
}
