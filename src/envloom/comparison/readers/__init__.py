"""One reader for each format. Each gives a `RunScore` for every run and task."""
