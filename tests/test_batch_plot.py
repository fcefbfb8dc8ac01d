"""The figure of many fits."""

import io

import hidden_telegraph as ht
from hidden_telegraph._plot import batch
from matplotlib.figure import Figure


def test_a_few_rows_are_labelled_in_plain_text():
    z = ht.Model((20, 40), (0, 1), 0.3, 1e-3).simulate(5000, 1).values
    names = ["cold", r"$\nonsense$"]
    table = ht.fit_each(dict.fromkeys(names, z), 1e-3).reset_index()
    figure = batch.rates(table, "s", Figure())
    figure.savefig(io.BytesIO(), format="png")
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == names
