"""Constants under study."""

from types import SimpleNamespace

K = SimpleNamespace(
    tune_early=1.0, tune_late=0.5, early=3, steps=5, warp=1, f_lean=1.0, f_base=0.0, iters=15,
    r0=0.3, shrink=0.86, grow=2.0, rmax=0.5, near=4, near0=15, bold=1.0, safe=1.5, init=0.75, init0=2,
    floor=0.3, plain=0.0, tol=1e-5, waves=2, slow=0.01, severe=5, settled=3e-6, sweep_misses=4, earlier=0.3, additive=0.02, stay=0.5, z0=0.8, z1=10, rough=-3, sq=-4, short=0.15, void=0.2, sober=1, bent=0.25, narrow=3, repeat=0.4, crawl=2e-3, patience=1, least=1e-6, spent=0.2, gp_dim=20, gp_evals=600, r_restart=0.15, hopeless=10, known=0.03, moved=3e-4, fade=40, old=40, sweep=1, restart=1, partial=1, leap=0.7, leap_width=0.35, shake=0.5, stale=0.5, biased=0.2, memory=60, memory2=2, r_fine=2, price=1.0, expand=3, contract=0.4, margin=0.2, trials=9, worth=1.0, clean=0.3, debug=0, wide=0.25, fine=2e-5, forget=100, period=3, calib=1, ftol=1e-6, keep=1.0,
)  # fmt: skip
