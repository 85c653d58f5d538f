"""What in a saved model is not safe under oneDNN."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from .._paddle import onednn, private

# A layout as a string of JSON, or as a string attribute of a protocol buffer.
_CHANNELS_LAST = re.compile(rb'"(NLC|ND?HWC)"|\*[\x03-\x05](NLC|ND?HWC)')
_REFUSAL = f':{onednn.REFUSAL_MARK}}}'.encode()


class Hazards(NamedTuple):
    channels_last: bool = False  # See onednn-layout.md.
    float32_pad: bool = False  # See onednn-pad.md.


def _pads_in_json(model: bytes) -> bool:
    if b'"1.pad"' not in model:
        return False
    dtypes = []

    def note(node: dict[str, Any]) -> dict[str, Any]:
        if node.get('#') == '1.pad':
            dtypes.append(node['O'][0]['TT']['D'][0]['#'])
        return node

    json.loads(model, object_hook=note)
    return '0.t_f32' in dtypes


def _pads_in_protocol_buffer(model: bytes) -> bool:
    if b'\x1a\x03pad' not in model:
        return False
    program = private.ProgramDesc(model)
    return any(
        block.find_var_recursive(op.input('X')[0].encode()).dtype().name
        == 'FP32'
        for block in map(program.block, range(program.num_blocks()))
        for op in map(block.op, range(block.op_size()))
        if op.type() == 'pad'
    )


def hazards_of(model: bytes) -> Hazards:
    last = bool(_CHANNELS_LAST.search(model)) or _REFUSAL in model
    pads = _pads_in_json if model[:1] == b'{' else _pads_in_protocol_buffer
    try:
        return Hazards(last, pads(model))
    except ValueError:  # The predictor will say that the file is bad.
        return Hazards(last)
