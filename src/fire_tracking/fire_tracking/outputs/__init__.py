"""Where results go: files, the report, bags and the journal."""
