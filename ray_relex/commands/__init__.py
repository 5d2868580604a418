"""One function for each command, named as the command."""
