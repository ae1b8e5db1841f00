"""The connection behind --scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from parsimo.core.errors import InputError


@contextmanager
def dask_client(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at `address`, or None without one."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask. Install it: pip install "dask[distributed]"') from None
    try:
        client = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Check that it runs there."
        ) from None
    with client:
        yield client
