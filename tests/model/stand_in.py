"""A device that computes on the CPU and, like a GPU, refuses to mix its tensors with the CPU's.

Importing this makes it torch's accelerator for good, so only a process of its own may.
"""

from collections import Counter
from types import SimpleNamespace

import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

aten = torch.ops.aten
_COPIES = (aten.copy_, aten._to_copy, aten.to)
_TAKE_HOST_INDICES = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
_READ_VALUES = (aten._local_scalar_dense, aten.item, aten.is_nonzero)
_READ_VALUES += (aten.nonzero, aten.masked_select, aten.repeat_interleave, aten._unique2)

_setup_privateuseone_for_python_backend(
    "standin",
    SimpleNamespace(
        is_available=lambda: True,
        is_initialized=lambda: True,
        _is_in_bad_fork=lambda: False,
        current_device=lambda: 0,
        device_count=lambda: 1,
        get_amp_supported_dtype=lambda: [torch.bfloat16],
        # Its random numbers are the CPU's.
        manual_seed=lambda seed: None,
        manual_seed_all=lambda seed: None,
        get_rng_state=lambda device: None,
        set_rng_state=lambda state, device: None,
    ),
)
DEVICE = torch.device("standin", 0)
calls, waits = Counter(), Counter()
"""By operator: all calls, and those at which a host would wait for its GPU."""


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        with torch.inference_mode(values.is_inference()):
            tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=DEVICE, **layout)
        tensor.on_host = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _compute(operator, *args, **kwargs or {})

    def __repr__(self):
        return f"OnDevice({self.on_host})"

    def __reduce_ex__(self, protocol):
        return self.on_host.__reduce_ex__(protocol)

    def untyped_storage(self):
        return self.on_host.untyped_storage()

    def data_ptr(self):
        return self.on_host.data_ptr()

    def tolist(self):
        return self.cpu().tolist()


def _compute(operator, *args, **kwargs):
    kind, tensors = operator.overloadpacket, [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    if kind is aten._has_compatible_shallow_copy_type:
        return False  # So that `Module.to` replaces each parameter.
    indices = args[1] if kind in _TAKE_HOST_INDICES and isinstance(args[0], OnDevice) else ()
    strays = [x for x in tensors if not isinstance(x, OnDevice) and x.dim() and not any(x is i for i in indices)]
    if strays and kind not in _COPIES:
        raise RuntimeError(f"{operator} expected all tensors to be on the same device")
    target = next((x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.device)), DEVICE)
    owners = {id(x.on_host if isinstance(x, OnDevice) else x): x for x in tensors}
    plain = tree_map_only(OnDevice, lambda x: x.on_host, (args, kwargs))
    plain = tree_map_only(torch.device, lambda _: torch.device("cpu"), plain)
    result = operator(*plain[0], **plain[1])
    calls[kind] += 1
    by_mask = any(index is not None and index.dtype == torch.bool for index in indices)
    if target.type == "cpu" or by_mask or kind in _READ_VALUES:
        waits[kind] += 1
    if target.type == "cpu":
        return result.clone()
    if kind is aten.to and not isinstance(args[0], OnDevice):
        return OnDevice(result.clone())
    return tree_map_only(torch.Tensor, lambda x: owners[id(x)] if id(x) in owners else OnDevice(x), result)


_library = torch.library.Library("_", "IMPL")
_library.fallback(_compute, "PrivateUse1")
