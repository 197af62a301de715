//! Rebuilds the binary when a template gains or loses a file, which `include_dir!` does not notice.

fn main() {
    println!("cargo::rerun-if-changed=templates");
}
