"""WGAN-GP training on a GPU, in wall time. It needs CUDA builds of JAX and PyTorch."""

from wgan import TARGETS, TORCH, in_new_process, row


def rows():
    for n_var in TARGETS:
        what = f"WGAN-GP on a GPU, one generation, D = {n_var:,}"
        ours, peer = in_new_process("training", n_var, ["jax", "torch"], "cuda", device="cuda")
        yield row(what, f"{TORCH}, on that GPU", (ours, peer), 5)
    (on_cpu,) = in_new_process("training", n_var, ["jax"], "cpu", device="every core")
    yield row(what, "parsimo on every CPU core", (ours, on_cpu), 10)
