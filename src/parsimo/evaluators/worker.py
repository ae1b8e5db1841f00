"""The main program of a worker process: load a problem, then evaluate the designs that arrive."""

import faulthandler
import os
import pickle
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from parsimo.core.errors import ParsimoError

from .command import Command
from .python_file import PythonFile


def serve(connection: "Connection") -> None:
    payload, scratch = connection.recv()
    try:
        problem = pickle.loads(payload)
        if isinstance(problem.function, PythonFile):
            problem.function.load(problem.definition.space.names, scratch)
    except Exception as error:
        connection.send(str(error) if isinstance(error, ParsimoError) else f"{type(error).__name__}: {error}")
        return
    connection.send(None)
    definition = problem.definition
    while True:
        X, folder = connection.recv()
        if isinstance(problem.function, Command):
            outcome = problem.function.evaluate(definition.space.design(X[0]), folder, definition.outputs)
        else:
            outcome = problem.simulate(X)
            sys.stdout.flush()
        connection.send(outcome)


def main(channel: int, crash_log: int) -> None:
    for descriptor in (channel, crash_log):
        os.set_inheritable(descriptor, False)
    # Standard output is for parsimo's results, so what a function prints goes to standard error.
    os.dup2(2, 1)
    faulthandler.enable(crash_log)
    with suppress(EOFError, ConnectionError):
        serve(Connection(channel))
