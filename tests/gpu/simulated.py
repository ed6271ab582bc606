"""A pytest plugin that stands in for a GPU: `pytest -m gpu -p tests.gpu.simulated`.

Its tensors compute on the CPU but are of another device, so mixing the two, or handing one to
NumPy, fails as it would on a GPU. It shows nothing of a real one's kernels, rounding or speed.
"""

import torch
from lightning.pytorch.accelerators import CPUAccelerator
from lightning.pytorch.strategies import SingleDeviceStrategy
from lightning.pytorch.trainer.connectors.accelerator_connector import _AcceleratorConnector
from torch.utils import backend_registration
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

NAME = "simulated"
aten = torch.ops.aten
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class _Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]

    def get_rng_state(self, device=None):
        return torch.get_rng_state()

    def set_rng_state(self, state, device=None):
        torch.set_rng_state(state)


backend_registration._setup_privateuseone_for_python_backend(NAME, _Backend())
DEVICE = torch.device(NAME, 0)


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, **layout, dtype=values.dtype, device=DEVICE
        )
        tensor.held = values
        return tensor

    def __repr__(self):
        return f"Remote({self.held!r})"

    def __format__(self, spec):
        return format(self.held, spec)

    def tolist(self):
        return self.held.tolist()

    def __reduce_ex__(self, protocol):
        return self.held.__reduce_ex__(protocol)

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _on_the_cpu(operator, *args, **kwargs or {})


def _on_the_cpu(operator, *args, **kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
    strays = [own for own in tensors if not isinstance(own, Remote) and own.dim()]
    kind = operator.overloadpacket
    if kind is aten._has_compatible_shallow_copy_type:
        return not strays
    if (
        strays
        and kind is not aten.copy_
        and not (kind in _INDEXING and isinstance(args[0], Remote))
    ):
        raise RuntimeError(f"{operator} got tensors of the CPU and of the accelerator")
    stays = kwargs.get("device") is None or kwargs["device"].type == NAME
    if kwargs.get("device"):
        kwargs["device"] = torch.device("cpu")
    given = {id(getattr(own, "held", own)): own for own in tensors}
    args, kwargs = tree_map_only(Remote, lambda own: own.held, (args, kwargs))

    def wrap(value):
        if not torch.is_tensor(value) or not stays:
            return value
        if (own := given.get(id(value))) is None or not operator._schema.is_mutable:
            return Remote(value)
        if own.shape != value.shape:  # an `out` that was resized
            with torch._C._DisableTorchDispatch():
                own.data = Remote(value)
        return own

    return tree_map(wrap, operator(*args, **kwargs))


_kernels = torch.library.Library("aten", "IMPL")
for _operator in (aten.empty.memory_format, aten.empty_strided.default):
    _kernels.impl(
        _operator, lambda *a, _op=_operator, **k: _on_the_cpu(_op, *a, **k), "PrivateUse1"
    )
_kernels.impl(
    aten._copy_from.default,
    lambda source, target, *_: _on_the_cpu(aten.copy_.default, target, source),
    "PrivateUse1",
)
torch.__future__.set_overwrite_module_params_on_conversion(True)
torch.accelerator.current_accelerator = lambda check_available=False: torch.device(NAME)
torch.accelerator.device_count = lambda: 1


class _Accelerator(CPUAccelerator):
    def setup_device(self, device):
        pass

    @staticmethod
    def get_parallel_devices(devices):
        return [DEVICE]


def _connect(self, accelerator="auto", strategy="auto", **options):
    if accelerator != "cpu":
        accelerator, strategy = _Accelerator(), SingleDeviceStrategy(DEVICE)
    _stock(self, accelerator=accelerator, strategy=strategy, **options)


_stock, _AcceleratorConnector.__init__ = _AcceleratorConnector.__init__, _connect
