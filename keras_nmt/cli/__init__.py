"""The commands: one thin module each, with `add_arguments` and `run`. Heavy imports wait until `run`."""
