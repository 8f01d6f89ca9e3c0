"""One experiment per module. Each defines `Settings`, `run(settings, lab)` and `FIGURES`."""
