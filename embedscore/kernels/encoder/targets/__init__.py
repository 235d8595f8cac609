"""All that a processor changes in the kernel."""
