//! Finds the spec that an argument means, and the scenarios beside it.

use std::path::{Path, PathBuf};

use document::{Document, Problem, Problems, suggest};
use engine::Plan;
use harness::scenario::Scenario;

use crate::failure::{Exit, Failure, Outcome};
use crate::templates::Template;

pub(crate) const SPEC_FILE: &str = "agent.yaml";
const SCENARIO_FOLDER: &str = "fixtures";

/// A spec that has passed its checks.
pub(crate) struct Spec {
    /// What the user called it.
    pub(crate) argument: PathBuf,
    pub(crate) document: Document,
    pub(crate) plan: Plan,
    home: Home,
}

enum Home {
    File(PathBuf),
    /// The folder that it is unpacked in.
    BuiltIn(tempfile::TempDir),
}

/// A scenario, with what to call it.
pub(crate) struct Named {
    pub(crate) name: String,
    /// What `--scenario` takes to mean it. A scenario that lockstep made up has none.
    pub(crate) argument: Option<PathBuf>,
    pub(crate) scenario: Scenario,
}

impl Spec {
    /// A path comes before a template of the same name, unless it is a folder without a spec.
    pub(crate) fn open(argument: &Path) -> Outcome<Self> {
        let file = if argument.is_dir() { spec_in(argument) } else { argument.to_owned() };
        let template = argument.to_str().and_then(Template::named).filter(|_| !file.exists());
        let (document, home) = match template {
            Some(template) => {
                let name = format!("{}/{SPEC_FILE}", template.name());
                (
                    Document::parse(&name, template.text(SPEC_FILE).to_owned())?,
                    Home::BuiltIn(template.unpack()?),
                )
            }
            None if !argument.exists() => {
                let name = argument.to_string_lossy();
                let help = document::closest(&name, Template::all().map(Template::name))
                    .map(|near| format!("did you mean the template `{near}`?"));
                let failure = Failure::new(
                    Exit::Invalid,
                    format!("there is no file, folder or template `{name}`"),
                );
                return Err(failure
                    .help(help.unwrap_or("`lockstep templates` lists the templates".to_owned())));
            }
            None => (Document::open(&file)?, Home::File(file)),
        };
        let folder = match &home {
            Home::File(file) => file.parent(),
            Home::BuiltIn(folder) => Some(folder.path()),
        };
        let plan = engine::load(&document, folder)?;
        plan.warnings.iter().for_each(|warning| runtime::cli::tell(&format!("warning: {warning}")));
        Ok(Self { argument: argument.to_owned(), plan, document, home })
    }

    /// As [`Spec::open`], but a folder without a spec of its own stands for all the specs below it.
    pub(crate) fn open_all(argument: &Path) -> Outcome<Vec<Self>> {
        let mut below = Vec::new();
        if argument.is_dir() && !spec_in(argument).exists() {
            let walk =
                ignore::WalkBuilder::new(argument).sort_by_file_name(Ord::cmp).build().flatten();
            below.extend(
                walk.map(ignore::DirEntry::into_path)
                    .filter(|at| at.is_dir() && spec_in(at).exists()),
            );
        }
        below.extend(below.is_empty().then(|| argument.to_owned()));
        below.iter().map(|argument| Self::open(argument)).collect()
    }

    /// Its export. Comments and layout are no part of what that is made from.
    pub(crate) fn project(&self) -> Outcome<exporter::Project> {
        let source = [self.document.to_json().to_string()].into_iter().chain(self.plan.embedded());
        Ok(exporter::generate(&self.plan)?.made_from(&source.collect::<Vec<_>>().join("\0")))
    }

    /// The user's own file; a built-in template has none.
    pub(crate) fn own_file(&self) -> Option<&Path> {
        if let Home::File(file) = &self.home { Some(file) } else { None }
    }

    /// The file called `name` beside the user's own spec.
    pub(crate) fn beside(&self, name: &str) -> Option<PathBuf> {
        self.own_file().map(|file| file.with_file_name(name))
    }

    /// The spec as a file, for as long as this value lives.
    pub(crate) fn file(&self) -> Outcome<PathBuf> {
        Ok(match &self.home {
            Home::File(file) => file.clone(),
            Home::BuiltIn(folder) => folder.path().join(SPEC_FILE),
        })
    }

    pub(crate) fn scenario_folder(&self) -> Outcome<PathBuf> {
        Ok(self.file()?.with_file_name(SCENARIO_FOLDER))
    }

    /// Every scenario in the spec's folder for them.
    pub(crate) fn scenarios(&self) -> Outcome<Vec<Named>> {
        scenario_files(&self.scenario_folder()?)?
            .iter()
            .map(|file| self.load_scenario(file))
            .collect()
    }

    /// The scenario that `argument` means: a file, or the name of one in `folder`.
    pub(crate) fn scenario(&self, argument: &Path, folder: &Path) -> Outcome<Named> {
        let files = scenario_files(folder)?;
        let named = files.iter().find(|file| file.file_stem() == Some(argument.as_os_str()));
        match named.filter(|_| !argument.is_file()) {
            Some(file) => self.load_scenario(file),
            None if argument.exists() => self.load_scenario(argument),
            None => {
                let names = files.iter().filter_map(|file| file.file_stem()?.to_str());
                let failure = Failure::new(
                    Exit::Invalid,
                    format!("there is no scenario {}", argument.display()),
                );
                Err(failure.help(suggest(&argument.to_string_lossy(), names)))
            }
        }
    }

    pub(crate) fn load_scenario(&self, file: &Path) -> Outcome<Named> {
        let mut named = Named::open(file, |scenario, problems| {
            self.check_vars(scenario, problems);
            scenario.check_for(crate::pairing::stateful(&self.plan).as_ref(), problems);
        })?;
        if matches!(&self.home, Home::BuiltIn(folder) if file.starts_with(folder)) {
            named.argument = Some(named.name.clone().into());
        }
        Ok(named)
    }

    fn check_vars(&self, scenario: &Scenario, problems: &mut Problems) {
        let vars = &self.plan.workflow.vars;
        for (name, text) in scenario.var_texts() {
            let at = document::Path::root().key("vars").key(&name);
            match vars.iter().find(|var| var.name == name).map(|var| var.kind.parse(&text)) {
                // A scenario may be about just that: a value that a run must refuse.
                Some(Err(why)) if scenario.expect.exit.is_none_or(|exit| exit == 0) => {
                    problems.add(&at, why)
                }
                Some(_) => {}
                None => {
                    let help = suggest(&name, vars.iter().map(|var| var.name.as_str()));
                    problems.push(
                        Problem::new(&at, format!("the spec has no var `{name}`"))
                            .on_key()
                            .help(help),
                    );
                }
            }
        }
    }
}

impl Named {
    pub(crate) fn open(file: &Path, check: impl FnOnce(&Scenario, &mut Problems)) -> Outcome<Self> {
        let folder = file.parent().unwrap_or(Path::new(""));
        let scenario = Scenario::load(&Document::open(file)?, folder, check)?;
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, argument: Some(file.to_owned()), scenario })
    }

    /// What runs where no scenario is given: the built-in fakes answer.
    pub(crate) fn made_up(scenario: Scenario) -> Self {
        Self { name: "built-in fakes".to_owned(), argument: None, scenario }
    }
}

pub(crate) fn spec_in(folder: &Path) -> PathBuf {
    let other = folder.join("agent.yml");
    if other.exists() && !folder.join(SPEC_FILE).exists() { other } else { folder.join(SPEC_FILE) }
}

/// The YAML files directly in `folder`, by name.
pub(crate) fn scenario_files(folder: &Path) -> Outcome<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let listed =
        folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = listed.map_err(|cause| {
        Failure::new(Exit::Invalid, format!("cannot read {}: {cause}", folder.display()))
    })?;
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        (name.ends_with(".yaml") || name.ends_with(".yml")) && !name.starts_with('.')
    });
    files.sort();
    Ok(files)
}
