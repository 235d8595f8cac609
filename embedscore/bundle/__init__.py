"""The versioned folder that `export` writes and the back ends read. See docs/formats.md."""
