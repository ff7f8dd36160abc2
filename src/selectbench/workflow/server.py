"""A process that imports the libraries once, and of which each local job is a fork.

Most jobs of a small study take less time than their imports. The server only accelerates them:
`run_script` has the effect of ``python SCRIPT``.
"""

import atexit
import gc
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from itertools import chain, repeat
from pathlib import Path
from threading import Event

IS_ENABLED = sys.platform == "linux" and os.environ.get("SELECTBENCH_FORK_SERVER") != "0"
"""On other systems it is not safe to fork once these libraries are loaded."""

# A fork is safe only in a process that has one thread.
_ONE_THREAD = {
    **{f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA")},
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
}

_EARLY_IMPORTS = (
    "snakemake.iocontainers",
    "snakemake.logging",
    "selectbench.workflow.job",
    "selectbench.datasets.loading",
    "selectbench.stages.select",
)
# What most studies use, but the package imports only when it does.
_LATE_IMPORTS = (
    "shap",
    "xgboost",
    "statsmodels.nonparametric.smoothers_lowess",
    "lifelines.statistics",
    "matplotlib.backends.backend_pdf",
)


@cache
def start_server() -> str:
    """Start a server that ends with this process. Jobs may call at once at the address returned."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("")  # Linux picks a name that is no file, so nothing is left behind.
        listener.listen(socket.SOMAXCONN)
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | _ONE_THREAD,
        )
        atexit.register(server.communicate)
        atexit.register(server.kill)
        return str(listener.getsockname()[1:].decode())


def run_script(address: str, path: str, environment: Mapping[str, str]) -> int:
    """Run a script in a fork of the server, with this process's directory and standard streams.

    Returns the exit status, which is negative for a signal. Raises ``ConnectionError`` if the
    server has ended.
    """
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect("\0" + address)
        socket.send_fds(connection, [b"."], [0, 1, 2])
        connection.sendall(json.dumps([path, str(Path.cwd()), dict(environment)]).encode() + b"\n")
        if not (status := connection.recv(8)):
            raise ConnectionResetError("the fork server closed the connection")
    return int(status)


def _warm_up() -> Iterator[None]:
    """Load what the first jobs need, and then the rest, a step at a time."""
    from selectbench.solver import compile_kernels

    for name in _EARLY_IMPORTS:
        import_module(name)
    # After an install this compiles the solver, which every waiting job would otherwise do.
    compile_kernels()
    packages = [import_module(f"selectbench.{name}") for name in ("methods", "models", "stages")]
    module_names = [
        m.name for p in packages for m in pkgutil.walk_packages(p.__path__, f"{p.__name__}.")
    ]
    for name in [*module_names, *_LATE_IMPORTS]:
        yield
        import_module(name)


def _iter_connections(listener: socket.socket) -> Iterator[socket.socket]:
    """Accept calls, between the steps of warming up and after it, until the parent has ended."""
    for timeout in chain((0 for _ in _warm_up()), repeat(None)):
        while ready := select.select([listener, sys.stdin], [], [], timeout)[0]:
            if sys.stdin in ready:
                return
            yield listener.accept()[0]


def _fork_per_connection(listener: socket.socket) -> socket.socket:
    """Return only in the forks."""
    signal.signal(signal.SIGCHLD, _wait_for_children)
    for connection in _iter_connections(listener):
        gc.freeze()
        if _get_peer_uid(connection) == os.geteuid() and not os.fork():
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return connection
        connection.close()
    sys.exit()


def _wait_for_children(*_: object) -> None:
    """Wait for finished forks, so that their CPU time counts as the run's."""
    with suppress(ChildProcessError):  # none is left
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _get_peer_uid(connection: socket.socket) -> int:
    credentials = struct.Struct("iII")
    packed = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    return int(credentials.unpack(packed)[1])


def _serve_connection(connection: socket.socket) -> None:
    """Run the caller's script in a further fork, so that even a crash has its status sent back."""
    if job := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(job, 0)[1])
        with suppress(BrokenPipeError):  # The caller was killed.
            connection.sendall(str(status).encode())
        os._exit(0)
    with connection, connection.makefile() as message:
        for descriptor, stream in enumerate(socket.recv_fds(connection, 1, 3)[1]):
            os.dup2(stream, descriptor)
            os.close(stream)
        path, working_directory, environment = json.loads(message.readline())
    sys.argv = [path]
    os.chdir(working_directory)
    os.environ.update(environment)
    import_module("numpy.random").seed()  # or unseeded plug-ins would all draw the same numbers
    gc.enable()
    runpy.run_path(path, run_name="__main__")


def main() -> None:
    succeeded = Event()

    @atexit.register
    def skip_teardown() -> None:
        """Unloading the libraries takes longer than most jobs. Being first, this is called last."""
        if succeeded.is_set():
            sys.stdout.flush()
            os._exit(0)

    gc.disable()
    try:
        _serve_connection(_fork_per_connection(socket.socket(fileno=int(sys.argv[1]))))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    succeeded.set()


if __name__ == "__main__":
    main()
