//! Checks and lowers `copy` and `update` steps.

use document::{Path, Problem, suggest};
use runtime::context::{is_secret, is_secret_file};
use runtime::prelude::{Ask, Scaffold, Template, Update};
use runtime::scaffold::{Source, area_names, key_problem, todo_lines};
use runtime::text::Part;

use super::steps::Steps;
use crate::plan::Action;
use crate::sources;
use crate::spec::scaffold::Copying;
use crate::spec::step as spec;

impl Steps<'_> {
    pub(super) fn copy(&mut self, given: &Copying, name: &str, at: &Path) -> Action {
        let from = at.key("from");
        let folder = self.folder.clone().unwrap_or_default();
        let named: Vec<_> =
            given.from.iter().map(|(key, path)| (key.clone(), folder.join(path))).collect();
        given.from.keys().for_each(|key| self.key(key, &from.key(key)));
        let mut scaffold = Scaffold::new(given.id.as_ref().unwrap_or(&self.id), Vec::new());
        match sources::read(&named, &given.skip) {
            Ok(read) => (scaffold.sources, scaffold.folders) = (read.files, read.folders),
            Err((index, why)) => {
                let at = named.get(index).map_or(from.clone(), |(key, _)| from.key(key));
                self.lower.problems.add(&at, why);
            }
        }
        for source in &scaffold.sources {
            let at = from.key(source.key.split('/').next().unwrap_or_default());
            let given = named.iter().find(|(key, _)| *key == source.key);
            let file = given.map_or(source.path.as_ref(), |(_, file)| file.as_path());
            if is_secret_file(&source.path) || is_secret(file, source.text().unwrap_or_default()) {
                let help = "an export would hold it; leave it out with `skip`, or copy a sample such as .env.example";
                self.lower.refuse(&at, format!("{} is a secret file", source.path), help);
            } else if let Some(Err(why)) = source.text().map(area_names) {
                self.lower.problems.add(&at, format!("{}: {why}", source.path));
            }
        }

        scaffold.to = given.to.as_ref().map(|to| self.lower.text(to, &at.key("to")));
        for (key, value) in &given.set {
            self.key(key, &at.key("set").key(key));
            scaffold.set(key, self.lower.text(value, &at.key("set").key(key)));
        }
        for (old, new) in &given.replace {
            scaffold.replace(old, self.lower.text(new, &at.key("replace").key(old)));
        }
        if let Some(path) = &given.path {
            let value = self.lower.text(&path.value, &at.key("path").key("value"));
            let [prefix, suffix] =
                [&path.prefix, &path.suffix].map(|it| it.as_deref().unwrap_or_default());
            scaffold.path(value, prefix, suffix);
        }
        scaffold.package_suffixes.clone_from(&given.package_suffix);
        self.copies.push((name.to_owned(), scaffold.sources.clone()));
        Action::Copy(Box::new(scaffold))
    }

    pub(super) fn update(&mut self, step: &spec::Update, at: &Path) -> Action {
        let question = step.question();
        let ask = match self.model {
            Some(_) => self.ask(&question, at),
            None => self.question(Ask::of_person(), &question, at),
        };
        let mut update =
            self.copied(&step.update, &at.key("update")).unwrap_or(Update::new("", ""));
        for (index, word) in step.check.iter().enumerate() {
            let text = self.lower.text(word, &at.key("check").index(index));
            let is_plain = matches!(text.parts(), [] | [Part::Literal(_)]);
            update.check.push(if is_plain { Template::from(word.as_str()) } else { text.into() });
        }
        let sample = |word: &Template| match word {
            Template::Text(text) => match text.parts() {
                [Part::Literal(start), ..] => Ok(format!("{start}x")),
                _ => Ok("x".to_owned()),
            },
            plain => plain.constant().map(|word| runtime::value::to_text(&word).into_owned()),
        };
        if let Err(error) = update.command(sample) {
            let help = "write the program's name as it is, and let a script read data as \"$1\"";
            self.lower.refuse(&at.key("check"), error.message, help);
        }
        update.timeout_ms = step.timeout_ms.map_or(update.timeout_ms, u64::from);
        update.retries = step.retries.unwrap_or(update.retries);
        Action::Update(Box::new(update), Box::new(ask))
    }

    fn key(&mut self, key: &str, at: &Path) {
        if let Some(why) = key_problem(key) {
            self.lower.problems.push(Problem::new(at, why).on_key());
        }
    }

    /// The update of the file that `name` means: a key, or a copy step's name, a dot and a key.
    fn copied(&mut self, name: &str, at: &Path) -> Option<Update> {
        let seen = self.copies.iter().filter(|(step, _)| self.names.sees(step));
        // Of two loops' steps of one name, the later is the one in sight.
        let seen: std::collections::BTreeMap<_, _> = seen.map(|(step, all)| (step, all)).collect();
        let files = || seen.iter().flat_map(|(step, all)| all.iter().map(|it| (step.as_str(), it)));
        let is_it =
            |(step, it): &(&str, &Source)| it.key == name || format!("{step}.{}", it.key) == name;
        let (message, help) = match files().filter(is_it).collect::<Vec<_>>()[..] {
            [(step, source)] if let Some(text) = source.text() => {
                let always_asks = todo_lines(text).is_empty();
                return Some(Update { always_asks, ..Update::new(step, &source.key) });
            }
            [_] => (format!("`{name}` is not a text file"), None),
            [(step, _), ..] => {
                (format!("several steps copy `{name}`"), Some(format!("write `{step}.{name}`")))
            }
            // That copy has a problem of its own.
            [] if seen.values().any(|all| all.is_empty()) => return None,
            [] => {
                let help = suggest(name, files().map(|(_, source)| source.key.as_str()));
                (format!("no earlier step copies a file with the key `{name}`"), help)
            }
        };
        self.lower.problems.push(Problem::new(at, message).help(help));
        None
    }
}
