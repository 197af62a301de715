//! Files that hold credentials, which no prompt may show.

const FOLDERS: [&str; 6] = [".aws", ".git", ".gnupg", ".kube", ".secrets", ".ssh"];

const NAMES: &str = ".dockercfg .envrc .git-credentials .htpasswd .netrc .npmrc .pgpass .pypirc \
    .secrets _netrc credentials credentials.json credentials.toml id_dsa id_ecdsa id_ed25519 id_rsa \
    kubeconfig secrets.json secrets.toml secrets.yaml secrets.yml";

const ENDINGS: &str =
    ".env .jks .kdbx .key .keystore .p12 .p8 .pem .pfx .ppk .tfstate .tfstate.backup .tfvars";

/// Whether a file at this relative path is likely to hold a credential.
pub fn is_secret_file(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_sample = [".example", ".sample", ".template"].iter().any(|end| name.ends_with(end));
    path.split('/').any(|segment| FOLDERS.contains(&segment))
        || path.ends_with(".docker/config.json")
        || (name.starts_with(".env") && name[4..].starts_with(['.', '-', '_']) && !is_sample)
        || NAMES.split(' ').any(|secret| secret == name)
        || ENDINGS.split(' ').any(|ending| name.ends_with(ending))
}

/// Whether `text` has a private key in it, also as a JSON string or in a diff. Code that only
/// names the key's first line has none.
pub(super) fn holds_private_key(text: &str) -> bool {
    const MARK: &str = "PRIVATE KEY";
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/".contains(c);
    text.contains(MARK)
        && text.split(MARK).skip(1).any(|after| {
            let near: String = after.chars().take(240).collect();
            near.trim_start_matches(" BLOCK").starts_with("-----")
                && near.split(|c| !is_base64(c)).any(|run| run.len() >= 48)
        })
}
