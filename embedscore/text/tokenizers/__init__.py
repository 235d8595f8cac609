"""From text to token ids, as each reference implementation does it."""
