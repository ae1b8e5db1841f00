"""Running a function or a command, here or on a cluster."""
