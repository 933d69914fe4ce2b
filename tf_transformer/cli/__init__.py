"""The `tf-transformer` command: one file for each subcommand, which parses and prints."""

__all__: list[str] = []
