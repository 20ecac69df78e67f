"""Arguments, settings and wiring. Commands import what they run, so that `--help` is quick."""
