"""The integer kernel: its plan, its code, its weights, and the session that runs it."""
