use std::path::PathBuf;

use exporter::folder::Update;

use super::verify;
use crate::failure::{Exit, Outcome};
use crate::project_file::ProjectFile;
use crate::spec::Spec;
use crate::terminal::{self, quoted};

/// Write a spec as a standalone Rust project, or update one that is there
///
/// It writes everything or nothing, and never replaces a file that you edited or added. An edited
/// file stays as it is for as long as what lockstep would generate for it does not change.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file, a folder that holds agent.yaml, or a template's name
    spec: PathBuf,
    /// The project's folder
    dir: PathBuf,
    /// Then build the project and compare it with the engine, as `verify` does
    #[arg(long)]
    verify: bool,
    /// Write nothing, and exit with 3 if the project is not up to date
    #[arg(long, conflicts_with = "force")]
    check: bool,
    /// Replace edited and foreign files, after copying them to .lockstep/backup-*
    #[arg(long)]
    force: bool,
}

impl Args {
    pub(crate) fn run(&self) -> Outcome {
        let spec = Spec::open(&self.spec)?;
        ProjectFile::of(&spec)?;
        let project = exporter::generate(&spec.plan)?;
        let existed = self.dir.join(".lockstep").exists();
        let update = Update::plan(&project, &self.dir, self.force)?;
        let (dir, list) = (quoted(&self.dir), |paths: &[String]| {
            paths.iter().map(|path| format!("\n  {path}")).collect::<String>()
        });
        if self.check && !update.stale.is_empty() {
            let which =
                if existed { list(&update.stale) } else { " it has not been exported".to_owned() };
            terminal::print(&format!("{dir} is not up to date:{which}\n"))?;
            return Ok(Exit::Different);
        }

        let backup = if self.check { None } else { update.apply(self.force)? };
        let mut lines = vec![match (existed, update.stale.is_empty()) {
            (_, true) => format!("{dir} is up to date"),
            (true, false) => format!("Updated {dir}:{}", list(&update.stale)),
            (false, false) => {
                format!("Exported {} to {dir}; its steps are in src/workflow.rs", project.name)
            }
        }];
        lines.extend(
            (!update.kept.is_empty()).then(|| format!("Kept your edits to:{}", list(&update.kept))),
        );
        lines.extend(backup.map(|backup| format!("What was replaced is in {}", quoted(backup))));
        if !self.verify && !existed {
            let export =
                if spec.own_file().is_some() { String::new() } else { format!(" --export {dir}") };
            lines.push(format!(
                "Check it against the engine:\n  lockstep verify {}{export}",
                quoted(&self.spec)
            ));
        }
        terminal::print(&(lines.join("\n") + "\n"))?;
        if !self.check {
            ProjectFile::note_export(&spec, &self.dir)?;
        }
        if self.verify {
            verify::Args::of_export(&self.spec, &self.dir).run()
        } else {
            Ok(Exit::Success)
        }
    }
}
