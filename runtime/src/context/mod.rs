//! What a prompt can show of a project.
