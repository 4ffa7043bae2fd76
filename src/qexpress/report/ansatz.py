"""An ansatz's diagnosis, from `AnsatzDiagnosis.to_dict()`, as a table and as a plot."""

from typing import Any

import numpy as np

from qexpress.report.figures import figure
from qexpress.support.atomic import PathLike
from qexpress.support.tolerances import ROUNDING, VERDICT_LOSS

_FLOORS = {"spectral": "any gates", "any_depth": "any depth", "lower": "this circuit"}


def ansatz_fields(report: dict[str, Any]) -> dict[str, Any]:
    limits = f"{len(report['parameters']):,} parameters"
    if report["reachable_rank"] is not None:
        limits += f", {report['reachable_rank']:,} reachable directions"
    own = {} if report["model_loss"] is None else {"The model's loss": report["model_loss"]}
    return {
        "Architecture": f"{report['architecture']}, {report['output']} output",
        "A constant's loss": report["variance"],
        **{f"Floor of {name}, proved": report["floor"][key] for key, name in _FLOORS.items()},
        "Least loss, achieved": report["loss"],
        "  from random angles, median": float(np.median(report["start_losses"]["random"])),
        **own,
        "Jacobian's rank, estimated": f"{report['jacobian_rank']:,} ({limits})",
        "Gradient's variance, estimated": report["gradient_variance"],
        "Loss's variance, estimated": report["loss_variance"],
    }


def plot_ansatz(report: dict[str, Any], path: PathLike) -> None:
    """What counts as zero sits at the bottom of each panel."""
    zero = VERDICT_LOSS * report["variance"]
    with figure(path, (11.0, 3.8), columns=3) as (losses, jacobian, gradients):
        starts = report["start_losses"]
        for place, ends in enumerate(starts.values()):
            places = place + np.linspace(-0.2, 0.2, len(ends) + 2)[1:-1]
            losses.plot(places, np.maximum(ends, zero), "C0o")
        for (key, name), style in zip(_FLOORS.items(), ("C1-", "C2--", "C3:"), strict=True):
            level = max(report["floor"][key], zero)
            losses.plot([-0.5, 1.5], [level, level], style, label=f"floor of {name}")
        losses.axhline(report["variance"], color="grey", linewidth=0.8, label="a constant")
        losses.set_xticks(range(len(starts)), [f"{kind} angles" for kind in starts])
        losses.set(
            yscale="log",
            xlabel="start",
            ylabel="mean squared error",
            title=f"Cause: {report['cause']}",
        )
        losses.legend(fontsize="small")
        values = np.maximum(report["singular_values"], ROUNDING)
        jacobian.semilogy(1 + np.arange(len(values)), values, ".")
        jacobian.set(xlabel="direction", ylabel="singular value")
        jacobian.set_title(f"Jacobian: rank {report['jacobian_rank']}, estimated")
        gradients.semilogy(np.maximum(report["gradient_variances"], ROUNDING * zero), ".")
        gradients.set(xlabel="parameter", ylabel="variance at random parameters")
        gradients.set_title("Gradient, estimated")
