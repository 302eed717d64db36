"""Draw the README's picture. Run it from the project's root: python docs/images/make.py"""

from pathlib import Path

import numpy as np
from matplotlib import pyplot

import priorsmith as ps
from priorsmith.output.plots.canvas import BLUE, GREY, INK, ORANGE

fit = ps.fit("examples/efron_morris.csv", successes="hits", trials="at_bats")
table = fit.table()
raw, best, later = fit.data.raw, fit.posterior.mean(), table["average_next"].to_numpy()
gain = 1 - np.sum((best - later) ** 2) / np.sum((raw - later) ** 2)

pyplot.rcParams.update({"font.size": 10, "text.color": INK, "xtick.color": INK})
figure, ax = pyplot.subplots(figsize=(7.6, 2.9), layout="constrained")
figure.get_layout_engine().set(w_pad=0.12, h_pad=0.1)
fit.plot(ax=ax)

x = np.linspace(0.143, 0.416, 300)
hill = -0.2 + 0.62 * fit.prior.pdf(x) / fit.prior.pdf(x).max()
ax.fill_between(x, -0.2, hill, color=BLUE, alpha=0.13, linewidth=0, zorder=0)
ax.text(0.335, 0.01, "the prior, learnt from all 18", color=BLUE, fontsize=9)
for row in (raw.argmax(), raw.argmin()):
    ax.text(raw[row], 1.09, table["player"][int(row)], ha="center", color=ORANGE, fontsize=9)

ax.set_yticks([1, 0], ["First 45\nat-bats", "Best\nestimate"])
ax.set(xlabel="", xlim=(x[0], x[-1]), ylim=(-0.2, 1.24))
ax.xaxis.set_major_formatter(lambda value, _: f"{value:.3f}"[1:])
ax.spines[["top", "right"]].set_visible(False)
ax.spines["bottom"].set_color(GREY)
ax.tick_params(color=GREY)
title = f"Shrinking 18 batting averages cuts the squared error of their forecasts by {gain:.0%}"
figure.suptitle(title, x=0.016, ha="left", fontsize=11, fontweight="bold")
figure.savefig(Path(__file__).with_name("shrinkage.png"), dpi=170, metadata={"Software": None})
