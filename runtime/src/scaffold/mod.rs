//! Copying files with placeholders in them.
