//! The components that are built in. Each is a manifest, with no code of its own.

/// Each component as a spec names it, with the text of its manifest.
pub(crate) const BUILT_IN: [(&str, &str); 4] = [
    ("kampong/alpha-vantage@1.0.0", include_str!("../components/alpha-vantage-1.0.0.yaml")),
    ("kampong/slack@1.0.0", include_str!("../components/slack-1.0.0.yaml")),
    ("kampong/slack@1.1.0", include_str!("../components/slack-1.1.0.yaml")),
    ("kampong/supabase@1.0.0", include_str!("../components/supabase-1.0.0.yaml")),
];
