"""`python -m hidden_telegraph` is the `hidden-telegraph` command."""

from .cli import main

if __name__ == "__main__":
    main(prog_name="hidden-telegraph")
