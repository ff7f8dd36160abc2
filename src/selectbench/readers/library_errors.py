"""Translation of the exceptions that a corrupt file causes in a library."""

from collections.abc import Iterator
from contextlib import contextmanager

from selectbench.errors import InputError


@contextmanager
def translate_errors(source: str, format_name: str) -> Iterator[None]:
    """Convert any error to ``InputError``. ``format_name`` includes its article."""
    try:
        yield
    except InputError:
        raise
    except BaseException as error:
        # A panic in a Rust extension is a BaseException whose class cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{source}: it starts like {format_name} file, but cannot be read as one "
            f"({str(error)[:200] or type(error).__name__}). Save it again, with no password, or "
            "export it as CSV."
        ) from error
