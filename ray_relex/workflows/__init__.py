"""One readable function per command, and the resumable stages they are made of."""
