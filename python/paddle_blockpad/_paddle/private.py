"""The functions and classes that we use from outside Paddle's documented API.

`private.name` gives the object at PATHS[name]. Each is looked up when it is
first used. So if a later release drops one, only the feature that needs it
fails.
"""

from __future__ import annotations

import functools
import pkgutil
import warnings
from typing import Any

import paddle

_SOT_CACHE = 'jit.sot.symbolic.compile_cache'
# This maps our name for each private object to its path below `paddle`. For
# example, the entry 'storage': 'Tensor.get_tensor' makes `private.storage(x)`
# call `paddle.Tensor.get_tensor(x)`.
#
# On Paddle 2.6, releases/v2_6.py replaces the paths that differ there.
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
    'eager_prim_is_on': 'base.core._is_eager_prim_enabled',
    'amp_state': 'base.core._get_amp_attrs',
    'amp_level': 'base.core.AmpAttrs._amp_level',
    'amp_op_lists': 'base.core._get_amp_op_list',
    'amp_dtype': 'base.core.AmpAttrs._amp_dtype',
    # These are used to build graphs.
    'Block': 'pir.Block',
    'block_kwargs': 'pir.Block.kwargs',
    'in_pir_mode': 'framework.in_pir_mode',
    'defining_op': 'pir.Value.get_defining_op',
    'used_by': 'pir.Value.all_used_ops',
    'eager_guard': 'base.dygraph.guard',
    'set_shape': 'base.core.VarDesc.set_shape',
    'shaped_type': 'pir.create_shaped_type',
    'type_of': 'pir.Value.type',
    'set_type': 'pir.Value.set_type',
    'rename_variable': 'base.framework.Block._rename_var',
    'LayerHelper': 'framework.LayerHelper',
    'to_legacy_variable': 'base.dygraph.base._convert_into_variable',
    'skip_in_sot': 'base.core.eval_frame_skip_file_prefix',
    'break_graph': 'jit.sot.psdb:breakgraph',
    'counts_in_sot': f'{_SOT_CACHE}:_is_computation_op',
    'min_graph_size': 'jit.sot.utils:ENV_MIN_GRAPH_SIZE',
    # These are used by install().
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
        # In a path such as 'jit.sot:utils', the part before the colon is a
        # module. Import it, because `import paddle` may not have done so.
        if ':' in path:
            return pkgutil.resolve_name(f'paddle.{path}')
        # Follow any other path with getattr alone. This code may run under
        # to_static(full_graph=False), whose tracer fails on resolve_name.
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
    """Return a private object that the package can do without.

    If Paddle lacks the object, warn and return None. `without_it` is the part
    of the warning that says what the user loses.
    """
    try:
        return __getattr__(name)
    except NotImplementedError as error:
        warnings.warn(f'{without_it}: {error}', stacklevel=2)
        return None


class _Ops:
    """The ops of paddle._C_ops, each looked up when it is first used.

    We call these ops instead of Paddle's public functions for two reasons:

    - A public function may check the dtype in Python, and reject one that the
      op itself supports.
    - paddle.enable_compat makes public functions such as `split` behave as in
      PyTorch, but leaves the ops unchanged.
    """

    def __getattr__(self, name: str) -> Any:
        if name.startswith('__'):
            raise AttributeError(name)
        setattr(self, name, _resolve(f'_C_ops.{name}'))
        return getattr(self, name)


C_ops = _Ops()
