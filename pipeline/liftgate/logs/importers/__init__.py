"""Other tools' files as rows of the logs. Each format is a module with `read(path, names)`."""
