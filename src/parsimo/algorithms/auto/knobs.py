"""Constants under study."""

from types import SimpleNamespace

K = SimpleNamespace(
    tune_early=1.0, tune_late=0.25, early=3, steps=6, warp=1, f_lean=1.0, f_base=0.0, iters=25,
    r0=0.3, shrink=0.8, grow=2.0, rmax=0.5, near=5, near0=25, bold=1.0, safe=1.5, init=1.0, init0=2,
    floor=0.3, plain=0.0, tol=1e-5,
)  # fmt: skip
