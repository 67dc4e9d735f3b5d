"""The entry point of `python -m raterlens_cli`."""

from raterlens_cli.main import main

main()
