"""Argument parsing and exit statuses, shared by every command."""
