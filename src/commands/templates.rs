use std::path::{Path, PathBuf};

use document::{Document, Json, suggest};
use runtime::cli::parse_assignment;
use serde_json::json;

use crate::failure::{Exit, Failure, Outcome};
use crate::spec::SPEC_FILE;
use crate::templates::Template;
use crate::terminal::{self, quoted};

/// List the built-in workflows, or copy one to start from
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Args {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    Copy(CopyArgs),
}

/// Copy a template, with its scenarios, into a folder
///
/// --name and --var change those values in the spec, and no other byte.
#[derive(clap::Args)]
pub(crate) struct CopyArgs {
    /// The template's name
    template: String,
    /// A folder that has none of the template's files
    dir: PathBuf,
    /// The id of the copy
    #[arg(long, value_name = "ID")]
    name: Option<String>,
    /// A new default for a var; a list is JSON, or items between commas
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_assignment)]
    vars: Vec<(String, String)>,
}

impl Args {
    pub(crate) fn run(&self) -> Outcome {
        if let Some(Command::Copy(copy)) = &self.command {
            return copy.run();
        }
        if self.json {
            let entry = |template: Template| json!({ "name": template.name(), "description": template.description() });
            return terminal::print_json(&Template::all().map(entry).collect());
        }
        let width = Template::all().map(|template| template.name().len()).max().unwrap_or(0);
        let line = |template: Template| {
            format!("{:width$}  {}\n", template.name(), template.description())
        };
        terminal::print(&Template::all().map(line).collect::<String>())
    }
}

impl CopyArgs {
    pub(crate) fn unchanged(template: &str, dir: &Path) -> Self {
        Self { template: template.to_owned(), dir: dir.to_owned(), name: None, vars: Vec::new() }
    }

    fn run(&self) -> Outcome {
        self.copy()?;
        let (template, dir) = (&self.template, quoted(&self.dir));
        terminal::print(&format!(
            "Copied {template} to {dir}. Try it offline:\n  lockstep run {dir} --tools replay\n"
        ))
    }

    pub(crate) fn copy(&self) -> Outcome<()> {
        let template = Template::named(&self.template).ok_or_else(|| {
            let help = suggest(&self.template, Template::all().map(Template::name));
            Failure::new(Exit::Invalid, format!("there is no template `{}`", self.template))
                .help(help)
        })?;
        let spec = self.edited_spec(template)?;
        let mut files = template.files();
        files
            .iter_mut()
            .filter(|(path, _)| *path == Path::new(SPEC_FILE))
            .for_each(|(_, bytes)| *bytes = spec.text().as_bytes());
        if let Some((path, _)) =
            files.iter().find(|(path, _)| self.dir.join(path).symlink_metadata().is_ok())
        {
            let message =
                format!("nothing was copied, because {} exists", self.dir.join(path).display());
            return Err(
                Failure::new(Exit::Failed, message).help("copy into another folder".to_owned())
            );
        }
        for (index, (path, bytes)) in files.iter().enumerate() {
            let file = self.dir.join(path);
            let written = file
                .parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .and_then(|()| std::fs::write(&file, bytes));
            written.map_err(Failure::writing(&file)).inspect_err(|_| {
                files[..=index]
                    .iter()
                    .for_each(|(path, _)| _ = std::fs::remove_file(self.dir.join(path)));
            })?;
        }
        Ok(())
    }

    fn edited_spec(&self, template: Template) -> Outcome<Document> {
        let mut spec = Document::parse(SPEC_FILE, template.text(SPEC_FILE).to_owned())?;
        let folder = template.unpack()?;
        let workflow = engine::load(&spec, Some(folder.path()))?.workflow;
        let misused = |message: String| Failure::new(Exit::Usage, message);
        workflow.unknown_var(&self.vars).map(misused).map_or(Ok(()), Err)?;
        let root = document::Path::root();
        let mut edits: Vec<_> = self
            .name
            .iter()
            .map(|id| (root.key("agent").key("id"), Json::from(id.as_str())))
            .collect();
        for ((name, text), var) in self.vars.iter().filter_map(|given| {
            Some((given, workflow.vars.iter().find(|var| var.name == given.0)?))
        }) {
            let value =
                var.kind.parse(text).map_err(|why| misused(format!("var `{name}`: {why}")))?;
            edits
                .push((root.key("vars").key(name).key("default"), crate::pairing::to_json(&value)));
        }
        for (path, value) in edits {
            let failure = || {
                Failure::new(Exit::Failed, format!("cannot change {path} without changing more"))
            };
            spec = spec.with_value(&path, &value).ok_or_else(failure)?;
        }
        engine::load(&spec, Some(folder.path()))?;
        Ok(spec)
    }
}
