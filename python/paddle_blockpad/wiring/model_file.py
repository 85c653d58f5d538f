"""Read a saved model, and find the ops in it that are not safe under oneDNN."""

from __future__ import annotations

import enum
import json
from typing import TYPE_CHECKING, Any, NamedTuple

from .._paddle import onednn, private
from .._paddle.releases import release

if TYPE_CHECKING:
    from collections.abc import Iterator


class Hazard(enum.IntEnum):
    """How a model could go wrong under oneDNN. A higher value is worse.

    oneDNN is the CPU library that Paddle's predictor uses by default.
    """

    NONE = 0
    # The model has a channels-last op, after which oneDNN may permute the axes
    # of a tensor (onednn-layout.md).
    CHANNELS_LAST = 1
    # The model has a pad that oneDNN cannot run (onednn-pad.md and
    # onednn-pad3d.md).
    PAD = 2


class _Op(NamedTuple):
    name: str
    attributes: dict[str, Any]
    # Whether the op's first output has the dtype float32. In a .pdmodel file,
    # the dtype is read only for pads, and this is False for all other ops.
    is_float32: bool


def hazard_of(model: bytes) -> Hazard:
    """Return the worst hazard in the contents of a .json or .pdmodel file."""
    read = _ops_in_json if model[:1] == b'{' else _ops_in_protocol_buffer
    try:
        return max(map(_hazard_of_op, read(model)), default=Hazard.NONE)
    except (ValueError, LookupError):
        # The file is malformed. Do not raise here, because Paddle's predictor
        # reports that itself when it loads the model.
        return Hazard.NONE


def _hazard_of_op(op: _Op) -> Hazard:
    if op.is_float32 and _is_unsafe_pad(op):
        return Hazard.PAD
    if onednn.is_channels_last_op(op.name, lambda: op.attributes):
        return Hazard.CHANNELS_LAST
    return Hazard.NONE


def _is_unsafe_pad(op: _Op) -> bool:
    attribute = op.attributes.get
    if op.name == 'pad':
        return any(op.attributes['paddings'])
    if op.name == 'pad3d' and release.onednn_misreads_pad3d:
        constant = attribute('mode') == 'constant'
        return constant and attribute('data_format') == 'NDHWC'
    # paddle-blockpad 0.2.0 marked each saved channels-last pad with a `scale`
    # op whose bias is 78125.25. That op raises under oneDNN, to prevent a wrong
    # result, so such a model can only be served with oneDNN off.
    return op.name == 'scale' and attribute('bias') == 78125.25


def _ops_in_json(model: bytes) -> list[_Op]:
    """Return the ops of a .json model, including ops in loops and branches.

    The file uses short keys. In outline, an op looks like this:

        {"#": "1.pad",                                    # kind of node
         "A": [{"N": "paddings", "AT": {"D": ...}}],      # attributes
         "O": [{"TT": {"D": [{"#": "0.t_f32"}, ...]}}]}   # outputs

    "N" is a name, "AT" a value, "TT" a type, and "D" a node's data.
    """
    ops = []

    def visit(node: dict[str, Any]) -> Any:
        # The "#" key usually holds a string such as "1.pad". In the node of a
        # loop's argument it holds a number, so convert it to str.
        kind = str(node.get('#'))
        if '.a_' in kind:
            # This node is an attribute's value. Replace it with its data.
            return node.get('D')
        if kind.startswith('1.') and node.get('O'):
            # This node is one of Paddle's ops, such as "1.pad".
            attributes = {a['N']: a['AT'] for a in node.get('A', [])}
            is_float32 = {'#': '0.t_f32'} in node['O'][0]['TT'].get('D', [])
            ops.append(_Op(kind[2:], attributes, is_float32))
        return node

    json.loads(model, object_hook=visit)
    return ops


def _ops_in_protocol_buffer(model: bytes) -> Iterator[_Op]:
    program = private.ProgramDesc(model)
    for block in map(program.block, range(program.num_blocks())):
        for op in map(block.op, range(block.op_size())):
            keys = 'paddings', 'mode', 'data_format', 'data_layout'
            attributes = {key: op.attr(key) for key in keys if op.has_attr(key)}
            is_float32 = False
            if op.type() in ('pad', 'pad3d'):
                # Read the output's dtype only for pads, where it matters. Other
                # ops may have an output that has no dtype to read.
                out = block.find_var_recursive(op.output('Out')[0].encode())
                is_float32 = out.dtype().name == 'FP32'
            yield _Op(op.type(), attributes, is_float32)
