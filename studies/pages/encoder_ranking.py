"""The sections of `encoder_audit` that ask which criterion picks the best model."""

from __future__ import annotations

from typing import TYPE_CHECKING

from theorycheck.core.style import BLUE
from theorycheck.report import Chart, Panel, Section, Table, listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame, Series
    from xarray import Dataset

_DATA_SET = ["scenario", "confounding", "seed"]
_METHODS = {
    "counterfactual_error": (
        "The models of one data set differ in their form and their CS weight, and share their "
        "training rows, held-out rows and cap. The CS bound is the factual error plus "
        "C·√(2·CS), with CS from the Gaussian law fitted to z and the dose. The kernel penalty "
        "is Eq. 26 at the median bandwidth. The certificate is its 95% limit on the pairs that "
        "it covers, and the true error is on all pairs. A model whose certificate is "
        "undetermined is left out of that criterion's ranking."
    ),
    "effect_error": (
        "The true error in the effects is the variance of a unit's error over the doses that such "
        "units receive, so a wrong level costs nothing. The effect loss is that of each model's "
        "own audit."
    ),
}


def _judged(models: DataFrame, truth: str) -> dict[str, float]:
    """One criterion on one data set: its order of the models, and the cost of its first choice."""
    error = models[truth]
    return {
        "rank correlation": models.score.corr(error, method="spearman"),
        "excess error (%)": 100 * (error.iloc[models.score.argmin()] / error.min() - 1),
    }


def ranking(cube: Dataset) -> Section | None:
    return _ranking(cube, "counterfactual_error", "counterfactual error", "ranking")


def ranking_by_effects(cube: Dataset) -> Section | None:
    return _ranking(cube, "effect_error", "error in the effects", "ranking_by_effects")


def _ranking(cube: Dataset, truth: str, words: str, name: str) -> Section | None:
    import pandas as pd

    if "score" not in cube or truth not in cube:
        return None
    runs = cube[["score", truth]].to_dataframe().dropna()
    groups = runs.groupby(["criterion", *_DATA_SET], sort=False)
    judged = pd.DataFrame.from_dict({key: _judged(part, truth) for key, part in groups}, "index")
    judged = judged.rename_axis(["criterion", *_DATA_SET])
    by_criterion = judged.groupby("criterion", sort=False)
    means, errors = by_criterion.mean(), by_criterion.sem().fillna(0)
    order = means["rank correlation"].sort_values(ascending=False)
    correlations = judged["rank correlation"].unstack("criterion")
    lead = correlations[order.index[0]] - correlations[order.index[1]]
    best = f"The {_lower(order.index[0])} ranks"
    if not lead.mean() > 2 * lead.sem():
        best = f"The {' and the '.join(map(_lower, order.index[:2]))}, which are level, rank"
    models = cube.sizes["form"] * cube.sizes["cs_weight"]

    def spelt(values: Series, form: str) -> str:
        return listing(f"{value:{form}} for the {_lower(name)}" for name, value in values.items())

    def panel(title: str, column: str) -> Panel:
        def draw(ax: Axes) -> None:
            values, margins = means[column][order.index], 2 * errors[column][order.index]
            ax.barh(order.index[::-1], values[::-1], xerr=margins[::-1], color=BLUE)
            ax.set(xlabel=column)

        return Panel(title, draw)

    table = judged.groupby(["criterion", "scenario", "confounding"], sort=False).mean()
    return Section(
        f"Ranking the models by their {words}",
        findings=[
            f"The rank correlation with the true {words} is {spelt(order, '.2f')}. The first "
            f"leads the second by {lead.mean():z.2f} ± {2 * lead.sem():.2f}.",
            "The model that each would choose has an error above the best one's by, in per cent, "
            f"{spelt(means['excess error (%)'][order.index], '.0f')}.",
        ],
        charts=[
            Chart(
                name,
                f"{best} trained models best by their true {words}, and the "
                f"{_lower(order.index[-1])} worst",
                [
                    panel("Does it order the models rightly?", "rank correlation"),
                    panel("How much worse is its first choice?", "excess error (%)"),
                ],
                f"Means over {len(correlations)} data sets of {models} models each, with two "
                "standard errors. A correlation of 1 is a perfect order.",
            )
        ],
        tables=[Table(name, "By scenario, as means over seeds", table)],
        method=_METHODS[truth],
    )


def _lower(name: object) -> str:
    text = str(name)
    return text if text[1].isupper() else text.lower()
