"""A diagram of a model, drawn from its settings."""

from matplotlib.figure import Figure

from tsh.models.config import BUILTIN, FlamingoShape, ModelConfig
from tsh.report.style import length_name, new_figure


def plot_architecture(config: ModelConfig, seconds: float, rate: float) -> Figure:
    """The signal's path on top, the text's below, with sizes for one context length."""
    shape, n = config.encoder, round(seconds * rate)
    count = -(-n // shape.patch)
    signal = [
        f"Signal, {length_name(seconds)}\n3 × {n:,} values",
        f"Patches of {shape.patch}\n3 × {count:,} × {shape.width}",
    ]
    if isinstance(shape, FlamingoShape):
        signal += [
            f"Resampler, {shape.depth} deep\n3 × {shape.latents} latents\n({count / shape.latents:,.1f} patches each)",
            "Gated cross-attention\nbefore every layer",
        ]
    else:
        signal += [
            f"Encoder, {shape.depth} deep\nattention over\naxes and all patches",
            f"Time-instruct attention\n{shape.instruct_tokens} prefix tokens",
        ]
    backbone = "built-in" if config.backbone == BUILTIN else config.backbone.rstrip("/").rsplit("/", 1)[-1]
    text = "Question" if config.timeline == "none" else "True timeline\nand question"
    boxes = {(column, 1): label for column, label in enumerate(signal)}
    boxes |= {(2, 0): text, (3, 0): f"Language model\n{backbone}, {config.tuning}", (4, 0): "Rationale\nand answer"}
    arrows = [
        ((0, 1), (1, 1)),
        ((1, 1), (2, 1)),
        ((2, 1), (3, 1)),
        ((3, 1), (3, 0)),
        ((2, 0), (3, 0)),
        ((3, 0), (4, 0)),
    ]
    arrows += [] if isinstance(shape, FlamingoShape) else [((2, 0), (3, 1))]
    figure, panel = new_figure(height=2)
    drawn = {}
    for (x, y), label in boxes.items():
        box = {"boxstyle": "round,pad=0.5", "facecolor": "#dbe9f6" if y else "#fbe8cf", "edgecolor": "0.4"}
        drawn[x, y] = panel.text(x, y, label, ha="center", va="center", size=7.5, bbox=box).get_bbox_patch()
    for start, stop in arrows:
        arrow = {"arrowstyle": "->", "color": "0.3", "patchA": drawn[start], "patchB": drawn[stop]}
        panel.annotate("", stop, start, arrowprops=arrow, zorder=4)
    panel.set(xlim=(-0.45, 4.35), ylim=(-0.4, 1.45))
    panel.axis("off")
    return figure
