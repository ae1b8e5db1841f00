import os


class K:
    gens = 3
    even = 1
    theta = 5.0
    lm = 4
    G = 8
    off = 6.0
    kids = 80
    train = 150
    div = 30
    warp = 0.5
    beta = 1.0
    kappa = 1.5
    margin = 0.5
    reach = 0.25
    iters = 12
    init = 1.0
    absz = 1
    pressure = 0.3
    tune = 3


for kv in os.environ.get("KN", "").split():
    k, v = kv.split("=")
    setattr(K, k, type(getattr(K, k))(v))
