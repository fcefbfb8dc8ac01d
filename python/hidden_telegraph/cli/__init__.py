"""The `hidden-telegraph` command: one file for each of its subcommands.

A subcommand raises and warns as the library does; `errors.Commands` turns that into one line on
standard error and an exit status. It writes files through `outputs`.
"""

import click

from .._core import __version__
from .errors import Commands
from .fit import fit
from .simulate import simulate
from .study import study
from .watch import watch


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="hidden-telegraph %(version)s")
def main() -> None:
    """Switching rates of a two-state signal hidden in noise.

    The exit status is 0 for a result, 1 for data that are refused and 2 for a wrong call.
    """


main.add_command(fit)
main.add_command(simulate)
main.add_command(study)
main.add_command(watch)
