"""Python runs this as it starts under `warplab exec`. It makes two choices for which there is no
environment variable, or only one that would disturb other programs."""
import functools
import importlib.machinery
import importlib.util
import os
import sys


def keep_ptx(decorators):
    """Numba hands the driver machine code, which has its PTX inside only with line information."""
    plain = decorators.jit

    @functools.wraps(plain)
    def jit(*arguments, **options):
        if not options.get("debug"):
            options.setdefault("lineinfo", True)
        return plain(*arguments, **options)

    decorators.jit = jit


class Watcher:
    def find_spec(self, name, path, target=None):
        if name == "tinygrad":
            os.environ.setdefault("DEV", "CUDA")
        if name != "numba.cuda.decorators":
            return None
        others = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if spec:
            load = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (load(module), keep_ptx(module))
        return spec


sys.meta_path.insert(0, Watcher())

# This file hides any other of its name, which has to run too.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
hidden = importlib.machinery.PathFinder.find_spec(__name__)
if hidden:
    hidden.loader.exec_module(importlib.util.module_from_spec(hidden))
