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
    """What oneDNN would do to a model. A higher value is worse."""

    NONE = 0
    CHANNELS_LAST = 1  # oneDNN may permute the axes; see onednn-layout.md.
    PAD = 2  # oneDNN cannot run a pad; see onednn-pad.md and onednn-pad3d.md.


class _Op(NamedTuple):
    name: str
    attributes: dict[str, Any]
    is_float32: bool  # Of its first result.


def hazard_of(model: bytes) -> Hazard:
    """Return the worst hazard in the contents of a .json or .pdmodel file."""
    read = _ops_in_json if model[:1] == b'{' else _ops_in_protocol_buffer
    try:
        return max(map(_hazard_of_op, read(model)), default=Hazard.NONE)
    except (ValueError, LookupError):  # The predictor will report the bad file.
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
    # Version 0.2.0 saved a channels-last pad with a scale op that has this
    # bias. oneDNN raises on that op, and those models must still be served.
    return op.name == 'scale' and attribute('bias') == 78125.25


def _ops_in_json(model: bytes) -> list[_Op]:
    """Return the ops of a PIR model, with those in its loops and branches.

    In this format, "#" is the kind of a node and "D" its data. An op lists its
    attributes under "A" and its results under "O". An attribute has its name
    under "N" and its value under "AT", and a result has its type under "TT".
    """
    ops = []

    def visit(node: dict[str, Any]) -> Any:
        kind = node.get('#', '')
        if '.a_' in kind:  # The value of an attribute.
            return node.get('D')
        if kind.startswith('1.') and node.get('O'):  # One of Paddle's ops.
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
            if op.type() in ('pad', 'pad3d'):  # Some results have no dtype.
                out = block.find_var_recursive(op.output('Out')[0].encode())
                is_float32 = out.dtype().name == 'FP32'
            yield _Op(op.type(), attributes, is_float32)
