"""One decoder for each family of files. Each yields the file's pages."""
