//! Keeps secrets off the disk without changing data that holds one, such as an account's id.
//!
//! Each is stored as its variable's name between two control characters, and is put back from the
//! environment. Data cannot pass for such a mark, since its own are escaped.

use crate::env::Env;
use crate::mask::{Masker, spellings};

const OPEN: &str = "\u{1}";
const CLOSE: &str = "\u{2}";

/// The secrets to take out of what is stored.
#[derive(Clone, Copy)]
pub struct Sealer<'a> {
    /// What finds them.
    pub masker: &'a Masker,
    /// Where their values are.
    pub env: &'a Env,
}

impl Sealer<'_> {
    /// `text` with a mark for each secret. That of an encoded one also says which spelling it was.
    pub fn seal(self, text: &str) -> String {
        let text = text.replace(OPEN, &[OPEN, CLOSE].concat());
        let (mut sealed, mut copied) = (String::new(), 0);
        for (place, name) in self.masker.find(text.as_bytes()) {
            let (found, secret) = (&text[place.clone()], self.env.secret(name).unwrap_or_default());
            let which = || spellings(secret).iter().position(|spelling| spelling == found);
            let suffix = match (found != secret).then(which) {
                None => String::new(),
                Some(Some(position)) => format!(" {position} {}", found.len()),
                Some(None) => " lost".to_owned(),
            };
            sealed.extend([&text[copied..place.start], OPEN, name, &suffix, CLOSE]);
            copied = place.end;
        }
        sealed + &text[copied..]
    }
}

/// The text that was sealed. A secret that `env` cannot give is `${NAME}` in it.
pub(super) fn unseal(sealed: &str, env: &Env) -> String {
    let mut pieces = sealed.split(OPEN);
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for (mark, after) in pieces.filter_map(|piece| piece.split_once(CLOSE)) {
        let words: Vec<&str> = mark.split(' ').collect();
        let restored = match (&words[..], env.secret(words[0])) {
            ([""], _) => Some(OPEN.to_owned()),
            ([_], secret) => secret.map(str::to_owned),
            ([_, position, length], Some(secret)) => {
                let spelling =
                    position.parse().ok().and_then(|at| spellings(secret).into_iter().nth(at));
                spelling.filter(|spelling| length.parse() == Ok(spelling.len()))
            }
            _ => None,
        };
        text += &restored.unwrap_or_else(|| format!("${{{}}}", words[0]));
        text += after;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_comes_back_and_no_data_passes_for_a_mark() {
        let env: Env = [("KEY", "k+y/\"9=x")].into_iter().collect();
        let sealer = Sealer { masker: &Masker::new([("KEY", "k+y/\"9=x")]), env: &env };
        let text = "k+y/\"9=x k%2By%2F%229%3Dx k+y/\\\\\\\"9=x \u{1}KEY\u{2} ${KEY}";
        let sealed = sealer.seal(text);
        assert!(!sealed.contains("9=x") && !sealed.contains("9%3Dx"), "{sealed:?}");
        assert_eq!(unseal(&sealed, &env), text);
        assert_eq!(unseal(&sealed, &Env::default()), "${KEY} ${KEY} ${KEY} \u{1}KEY\u{2} ${KEY}");
    }
}
