"""The subcommands of `rled`. Each module has `add_arguments(parser)` and `main(options)`, and imports late."""
