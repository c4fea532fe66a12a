"""The `firetrack` command."""
