"""Sources on plain web servers: files, directory indexes and pages of links. Start at `url`."""
