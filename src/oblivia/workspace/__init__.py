"""The workspace: its storage, and the steps of each command."""
