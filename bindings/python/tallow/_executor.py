"""Running a program."""

import _signal  # `signal` wraps it, and takes 20 times as long
import ctypes
import json
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from tallow import _device, _native
from tallow._errors import DAMAGED_FILE, explain
from tallow._program import Program

if TYPE_CHECKING:
    from tallow._signature import Signature
    from tallow._tensors import Inputs


def _heeds_ctrl_c() -> bool:
    """Whether Ctrl-C would raise here. An app with a handler of its own decides for itself."""
    return (
        _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler
        and threading.get_ident() == threading.main_thread().ident
    )


def _state_name(name: Any) -> bytes:
    if not isinstance(name, str) or "\0" in name:
        raise explain(
            f"{name!r:.60} is not the name of a state",
            "state is named as in the model's state_dict()",
            "pass a name from program.states",
        )
    return name.encode(errors="replace")


class Executor:
    """The memory, state and threads for running a program, one call at a time.

    NumPy arrays in give NumPy arrays out, and torch tensors give torch tensors. Arguments and
    results are nested as the model's own, and the results belong to the caller.
    """

    __module__ = "tallow"

    def __init__(
        self,
        program: Program,
        threads: int | None = None,
        memory_limit: int | None = None,
        seed: int | None = None,
        device: str = "auto",
    ) -> None:
        """`threads` includes the caller's. The default is one for each fast core.

        `memory_limit` is the most bytes that it may allocate, with the weights that it packs.
        `seed` fixes the model's random numbers. Without it, each executor has its own.
        `device` is "cpu", "gpu", or "auto" for the GPU unless it is missing, wrong or slower.
        """
        if not isinstance(program, Program):
            raise explain(
                f"an Executor needs a Program, not a {type(program).__name__}",
                "a path or a model was passed directly",
                "pass the result of tallow.load or tallow.compile",
            )
        if threads is not None and not (isinstance(threads, int) and 0 < threads < 2**31):
            raise explain(
                f"cannot run on {threads!r} threads",
                "the count must be a positive int",
                "leave it out to use the fast cores",
            )
        if memory_limit is not None and not (
            isinstance(memory_limit, int) and 0 < memory_limit < 2**64
        ):
            raise explain(
                f"{memory_limit!r:.60} cannot be a memory limit",
                "it must be a positive int, in bytes",
                "leave it out for no limit",
            )
        if seed is not None and not (isinstance(seed, int) and -(2**63) <= seed < 2**64):
            raise explain(
                f"{seed!r:.60} cannot be a seed",
                "it must be an int of 64 bits",
                "pass one, or None",
            )
        self._open(program, threads or 0, None, memory_limit or 0, seed, device)

    def _open(
        self,
        program: Program,
        threads: int,
        partner: "Executor | None",
        limit: int = 0,
        seed: int | None = None,
        device: str = "auto",
    ) -> None:
        """With a partner, it runs on that one's threads."""
        self._library = _native.runtime()
        self._program = program
        self._signatures: dict[str, Signature] = {}
        self._handle = ctypes.c_void_p()
        options = _native.ExecutorOptions(
            ctypes.sizeof(_native.ExecutorOptions),
            threads,
            partner._handle if partner else None,
            limit,
            None if seed is None else ctypes.pointer(ctypes.c_uint64(seed)),
            _device.number_of("tallow.Executor", device),
        )
        _native.check(
            self._library.tallow_executor_create(
                program._handle, ctypes.byref(options), ctypes.byref(self._handle)
            )
        )
        _native.free_with(self, self._library.tallow_executor_free, self._handle)

    @property
    def device(self) -> _device.DeviceInfo:
        """What it runs on, and why. With "auto", a run may move it to the CPU."""
        return _device.describe(self._library.tallow_executor_device, self._handle)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs the method "forward"."""
        signature = self._signature("forward")
        return self._call(signature, signature.pack(args, kwargs))

    def run(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        """Runs a method by name."""
        signature = self._signature(method)
        return self._call(signature, signature.pack(args, kwargs))

    def _call(self, signature: "Signature", inputs: "Inputs") -> Any:
        outputs = (_native.Tensor * signature.output_count)()
        library = self._library
        run = (
            library.tallow_private_run_until_interrupted
            if _heeds_ctrl_c()
            else library.tallow_executor_run
        )
        _native.check(
            run(
                self._handle,
                signature.method,
                inputs.views,
                len(inputs.views),
                outputs,
                len(outputs),
            )
        )
        return signature.unpack(outputs, inputs)

    def reset(self) -> None:
        """Puts the model's state back to its initial values. Replaceable weights stay."""
        _native.check(self._library.tallow_executor_reset(self._handle))

    def get_state(self, name: str) -> Any:
        """A copy, as a NumPy array. Names are as in the model's state_dict()."""
        from tallow._tensors import adopt

        tensor = _native.Tensor()
        _native.check(
            self._library.tallow_executor_get_state(
                self._handle, _state_name(name), ctypes.byref(tensor)
            )
        )
        return adopt(tensor, "tensor", False)

    def set_state(self, name: str, array: Any) -> None:
        """Copies a NumPy array or a torch tensor of the state's type and shape."""
        from tallow._tensors import Inputs

        text, given = _state_name(name), Inputs(1)
        given.set(0, array, f"'{name}'", False)
        if _native.TYPES[given.views[0].type] == "float32" and any(
            (info.name, info.type) == (name, "bfloat16") for info in self._program.states
        ):
            given.set_bfloat16(0, array, f"'{name}'")  # as get_state gave it
        _native.check(self._library.tallow_executor_set_state(self._handle, text, given.views))

    def save_state(self, path: _native.PathLike, names: Iterable[str] | None = None) -> None:
        """Saves all state, or what has these names, in which * and ? are wildcards.

        What was at the path stays, unless all goes well.
        """
        is_list = isinstance(names, Iterable) and not isinstance(names, str)
        texts = [] if names is None else list(map(_state_name, names if is_list else [names]))
        array = None if names is None else (ctypes.c_char_p * len(texts))(*texts)
        _native.check(
            self._library.tallow_executor_save_state(
                self._handle, _native.encode_path(path), array, len(texts)
            )
        )

    def load_state(self, path: _native.PathLike) -> None:
        """Sets the state that the file holds, and keeps the rest."""
        _native.check(
            self._library.tallow_executor_load_state(self._handle, _native.encode_path(path))
        )

    def trim(self) -> None:
        """Gives back the working memory of earlier runs, and keeps the state."""
        _native.check(self._library.tallow_executor_trim(self._handle))

    def cancel(self) -> None:
        """From another thread: makes the run in progress fail soon."""
        self._library.tallow_executor_cancel(self._handle)

    def _signature(self, method: str) -> "Signature":
        if not isinstance(method, str):
            raise explain(
                f"the method's name is a {type(method).__name__}",
                "run takes the name first",
                'call executor(x) or executor.run("forward", x)',
            )
        if method not in self._signatures:
            from tallow._signature import Signature  # here, so that `import tallow` needs no NumPy

            name = method.encode(errors="replace")
            info = self._program._method(method)
            mutated = [tensor.is_mutated for tensor in self._program.inputs(method)]
            try:
                self._signatures[method] = Signature(
                    name, json.loads(info.signature), mutated, info.output_count
                )
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                raise explain(
                    "the model's signature is malformed",
                    "the file is damaged",
                    "compile the model again",
                    DAMAGED_FILE,
                ) from error
        return self._signatures[method]
