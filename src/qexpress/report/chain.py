"""What a sum of terms has found, along the chain."""

from collections.abc import Sequence

from qexpress.report.figures import figure
from qexpress.support.atomic import PathLike


def plot_findings(
    terms: Sequence[Sequence[str | float]], shares: Sequence[float], path: PathLike
) -> None:
    with figure(path, (10, 3.8), columns=2) as (along, leading):
        along.bar(range(len(shares)), shares, width=1.0 if len(shares) > 40 else 0.8)
        along.xaxis.get_major_locator().set_params(integer=True)
        along.set(
            xlabel="qubit",
            ylabel="share of the squared coefficients",
            title="Where the model looks",
        )
        leading.barh([name for name, _ in terms], [value for _, value in terms], color="C1")
        leading.invert_yaxis()
        leading.axvline(0, color="grey", linewidth=0.8)
        leading.set(xlabel="coefficient", title="Leading terms")
