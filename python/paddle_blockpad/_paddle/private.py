"""The functions and classes of Paddle's that are outside its documented API.

Each is looked up when it is first needed, so a release that drops one loses
only the feature that needs it.
"""

from __future__ import annotations

import functools
import pkgutil
import warnings
from typing import Any

import paddle

_SOT_CACHE = 'jit.sot.symbolic.compile_cache'
# A method is listed under its class, and called with the object first. An old
# release has some of them elsewhere; see `releases`.
PATHS = {
    'registered_kernels': 'base.core._get_all_register_op_kernels',
    'same_place': 'base.core.Place._equals',
    'set_dims': 'base.core.DenseTensor._set_dims',
    'storage': 'Tensor.get_tensor',
    'register_grad_hook': 'Tensor._register_grad_hook',
    'after_backward': 'base.core.eager._add_backward_final_hook',
    'share_data_with': 'Tensor._share_underline_tensor_to',
    'copy_to': 'Tensor._copy_to',
    'local_value': 'Tensor._local_value',
    'amp_state': 'base.core._get_amp_attrs',
    'amp_level': 'base.core.AmpAttrs._amp_level',
    'amp_op_lists': 'base.core._get_amp_op_list',
    'amp_dtype': 'base.core.AmpAttrs._amp_dtype',
    # Graphs.
    'Block': 'pir.Block',
    'block_kwargs': 'pir.Block.kwargs',
    'in_pir_mode': 'framework.in_pir_mode',
    'defining_op': 'pir.Value.get_defining_op',
    'used_by': 'pir.Value.all_used_ops',
    'eager_guard': 'base.dygraph.guard',
    'set_shape': 'base.core.VarDesc.set_shape',
    'LayerHelper': 'framework.LayerHelper',
    'to_legacy_variable': 'base.dygraph.base._convert_into_variable',
    'skip_in_sot': 'base.core.eval_frame_skip_file_prefix',
    'break_graph': 'jit.sot.psdb:breakgraph',
    'counts_in_sot': f'{_SOT_CACHE}:_is_computation_op',
    'min_graph_size': 'jit.sot.utils:ENV_MIN_GRAPH_SIZE',
    # install().
    'SotGraph': f'{_SOT_CACHE}:FallbackWrapper',
    'sot_graph_size': f'{_SOT_CACHE}:FallbackWrapper.graph_size',
    'ProgramDesc': 'base.core.ProgramDesc',
    'manipulation': 'tensor.manipulation',
    'f_pad': 'nn.functional.common',
    'compat_pad': 'compat.nn:functional',
    'layers': 'nn.layer.common',
    'sot_utils': 'jit.sot:utils',
    'tensor_methods': 'tensor.tensor_method_func',
}


def _resolve(path: str) -> Any:
    try:
        if ':' in path:  # `import paddle` may leave this module out.
            return pkgutil.resolve_name(f'paddle.{path}')
        # Not by an import: after a graph break, SOT would trace that and fail.
        return functools.reduce(getattr, path.split('.'), paddle)
    except (ImportError, AttributeError):
        raise NotImplementedError(
            f'paddle-blockpad needs paddle.{path} for this, and Paddle '
            f'{paddle.__version__} does not have it.'
        ) from None


def __getattr__(name: str) -> Any:
    if name not in PATHS:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    globals()[name] = _resolve(PATHS[name])
    return globals()[name]


@functools.cache
def optional(name: str, without_it: str) -> Any:
    """For a name that calls can do without: if missing, None and a warning."""
    try:
        return __getattr__(name)
    except NotImplementedError as error:
        warnings.warn(f'{without_it}: {error}', stacklevel=2)
        return None


class _Ops:
    """paddle._C_ops. Its ops check no dtype in Python, and keep their meaning
    where paddle.enable_compat gives `split` and others PyTorch's."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith('__'):
            raise AttributeError(name)
        setattr(self, name, _resolve(f'_C_ops.{name}'))
        return getattr(self, name)


C_ops = _Ops()
