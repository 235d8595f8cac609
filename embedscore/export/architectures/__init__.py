"""What each family of encoders computes, a file each. See docs/contributing.md."""
