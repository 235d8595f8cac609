"""Long work on files, with progress and resuming. The commands only translate to it."""
