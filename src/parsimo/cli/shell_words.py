"""A command given as one string."""

import shlex

from parsimo.core.errors import InputError


def split_command(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"Cannot read the command {text!r}: {error}.") from None
    for word in words:
        if word in ("|", ">", "<", ">>", "&&", ";", "2>&1"):
            raise InputError(
                f'There is no shell to read "{word}". Give several commands as a list of lists, and input as '
                'stdin = "keys.txt"; or put the steps in a script, and run that.'
            )
    return words
