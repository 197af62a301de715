//! Pins the components that a spec uses.
