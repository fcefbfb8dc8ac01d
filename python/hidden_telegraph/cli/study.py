"""`hidden-telegraph study`"""

from __future__ import annotations

import json
from typing import Any

import click

from .. import _study
from .._model import Model
from .options import count, duration, one_or_two, threads_option
from .outputs import as_json, check_outputs, figure_path, table_path, write_figure, write_table


def _estimator(text: str) -> tuple[str, tuple[str, dict[str, Any]]]:
    """`name:option=value:...` as a label, a name and options."""

    def value_of(word: str) -> Any:
        try:
            return json.loads(f"[{word}]" if "," in word else word.lower().replace("none", "null"))
        except ValueError:
            return word

    name, *settings = text.split(":")
    pairs = (setting.partition("=") for setting in settings)
    return text, (name, {option: value_of(word) for option, _, word in pairs})


@click.command()
@click.option("--rates", type=float, nargs=2, required=True, metavar="R0 R1", help="λ and μ.")
@click.option(
    "--dt",
    type=duration,
    required=True,
    metavar="TIME",
    help="The sampling interval, in the rates' unit; with one, as in 20ms, rates are per second.",
)
@click.option("--levels", type=float, nargs=2, default=(0, 1), help="The signal.  [default: 0 1]")
@click.option("--noise-sd", type=one_or_two, metavar="SD[,SD]", help="Per sample.  [default: 0.25]")
@click.option("--sigma", type=float, help="Or the noise of dX = Y dt + sigma dW.")
@click.option("--sampling", type=click.Choice(["integrated", "point"]), default="integrated")
@click.option(
    "-n",
    "--samples",
    type=count,
    multiple=True,
    required=True,
    metavar="N",
    help="The length of a trace. May be repeated.",
)
@click.option("-r", "--replications", type=count, default="1000", help="[default: 1000]")
@click.option(
    "-e",
    "--estimator",
    "estimators",
    type=_estimator,
    multiple=True,
    default=["moments", "one_step", "mle"],
    metavar="NAME[:OPTION=VALUE]...",
    help="moments, one_step, mle, online or fit, as in one_step:refresh=false:bounds=0.1,5. "
    "May be repeated.  [default: the first three]",
)
@click.option("--at", type=duration, multiple=True, metavar="TIME", help="Record along the trace.")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Makes the study repeatable.")
@click.option("--json", "in_json", is_flag=True, help="Print the summary as JSON.")
@click.option(
    "-o", "--output", type=table_path, metavar="FILE", help="Write the summary as a .csv table."
)
@click.option(
    "--plot", type=figure_path, metavar="FILE", help="Write the figure as .png, .pdf or .svg."
)
@threads_option
def study(
    samples: tuple[int, ...],
    replications: int,
    estimators: tuple[tuple[str, tuple[str, dict[str, Any]]], ...],
    at: tuple[float, ...],
    seed: int | None,
    in_json: bool,
    output: str | None,
    plot: str | None,
    threads: int | None,
    **parameters: Any,
) -> None:
    """Simulate many traces and say how well each estimator does."""
    check_outputs([output, plot])
    model, grid = _model(**parameters), sorted(at) or None
    try:
        result = _study.study(
            model, samples, replications, dict(estimators), at=grid, seed=seed, threads=threads
        )
    except TypeError:
        labels = " or ".join(label for label, (_, options) in estimators if options)
        raise click.UsageError(f"an option of {labels} has a value of the wrong type") from None
    table = result.summary()
    if output:
        write_table(table, output)
    if in_json:
        click.echo(as_json(table.assign(seed=result.seed).to_dict("records")))
    elif output != "-":
        click.echo(result)
    if plot:
        write_figure(result.plot(), plot)


def _model(noise_sd: Any, sigma: float | None, **rest: Any) -> Model:
    if sigma is not None:
        if noise_sd is not None:
            raise click.UsageError("give --noise-sd or --sigma, not both")
        noise_sd = Model.continuous(rest["rates"], rest["levels"], sigma, rest["dt"]).noise_sd
    return Model(noise_sd=0.25 if noise_sd is None else noise_sd, **rest)
