"""What each commit of a series does to Paddle's tree."""

from __future__ import annotations

import re
import zipfile
from typing import TYPE_CHECKING

from .base import ROOT, Failure, wheel
from .source import Source, relative_to_paddle

if TYPE_CHECKING:
    from collections.abc import Callable

MANIPULATION = 'python/paddle/tensor/manipulation.py'

HEADER = """\
# Copyright (c) 2026 PaddlePaddle Authors. All Rights Reserved.
#
# Licensed under the Apache License, Version 2.0 (the "License");
# you may not use this file except in compliance with the License.
# You may obtain a copy of the License at
#
#     http://www.apache.org/licenses/LICENSE-2.0
#
# Unless required by applicable law or agreed to in writing, software
# distributed under the License is distributed on an "AS IS" BASIS,
# WITHOUT WARRANTIES OR CONDITIONS OF ANY KIND, either express or implied.
# See the License for the specific language governing permissions and
# limitations under the License.

"""

# These lines come with the sparse commit, so that the first one stands alone.
SPARSE_HINT = re.compile(r" +if kind == 'sparse':\n +message \+= .*\n")


class Tree(dict[str, Source]):
    """The files of a release that have been touched, read on first use."""

    def __init__(self, release: str) -> None:
        self.release = release
        self.originals: dict[str, str] = {}

    def __missing__(self, path: str) -> Source:
        with zipfile.ZipFile(wheel(self.release)) as archive:
            try:
                content = archive.read(path.removeprefix('python/'))
            except KeyError:
                raise Failure(f'{path}: not in Paddle {self.release}') from None
        self.originals[path] = content.decode()
        return self.setdefault(path, Source(path, content.decode()))

    def create(self, path: str, text: str) -> Source:
        return self.setdefault(path, Source(path, HEADER + text))


def _ours(path: str) -> Source:
    return Source(path, (ROOT / path).read_text(encoding='utf-8'))


def _ops(*names: str) -> list[Source]:
    return [_ours(f'python/paddle_blockpad/ops/{name}.py') for name in names]


def _import_for(target: Source, code: str, modules: list[Source]) -> None:
    """Give `target` the outside imports of `modules` that `code` needs."""
    used = Source('', code).used_names() | {'annotations', 'TYPE_CHECKING'}
    target.add_imports(
        [
            (
                only,
                name,
                line if only else relative_to_paddle(line, target.path),
            )
            for module in modules
            for only, name, line in module.imports()
            if name in used and not line.startswith('from .')
        ]
    )


def _add_suites(tree: Tree, family: str) -> None:
    for path in sorted(ROOT.glob(f'test/legacy_test/test_{family}_*.py')):
        suite = _ours(path.relative_to(ROOT).as_posix())
        tree.create(suite.path, suite.text)


def _add_test_utils(tree: Tree, family: str) -> None:
    """One file for each family, so that no commit needs another's."""
    shared = _ours('test/legacy_test/tensor_test_utils.py')
    own = _ours(f'test/legacy_test/{family}_test_utils.py')
    utils = tree.create(own.path, f'{shared.text}\n\n{own.body()}')
    utils.add_imports([i for i in own.imports() if '_utils' not in i[2]])


def block_diag_commit(tree: Tree) -> str:
    modules = _ops(
        'primitives',
        'linear',
        'block_args',
        'block_bundle',
        'block_eager',
        'block_graph',
        'block_diag',
    )
    code = Source('block_diag', '\n\n'.join(m.body() for m in modules))
    code.text = SPARSE_HINT.sub('', code.text)
    code.drop_unused_helpers()
    target = tree[MANIPULATION]
    target.check_room_for(code, {'block_diag'})
    is_new = 'block_diag' not in target.top_names()
    if is_new:
        target.text += f'\n\n{code.text}'
        for path in ('__init__.py', 'tensor/__init__.py'):
            names = tree[f'python/paddle/{path}']
            for line in ('    {},\n', "    '{}',\n"):
                anchor = line.format('broadcast_tensors')
                names.insert_before(anchor, line.format('block_diag'))
    else:
        target.replace(target.definition('block_diag'), code.text)
    _import_for(target, code.text, modules)
    # Listed here, block_diag is not recorded as a whole: SOT steps into it.
    tree['python/paddle/jit/sot/utils/paddle_api_config.py'].insert_after(
        '        paddle.is_grad_enabled,\n', '        paddle.block_diag,\n'
    )
    _add_test_utils(tree, 'block_diag')
    _add_suites(tree, 'block_diag')
    return 'block_diag_new' if is_new else 'block_diag'


def layers_commit(tree: Tree) -> str:
    target = tree['python/paddle/nn/layer/common.py']
    layers = _ours('python/paddle_blockpad/layers.py')
    extends_pad = 'class ZeroPad2D(Pad2D):' in target.text
    classes = {}
    for n in (1, 2, 3):
        layer = Source(layers.path, layers.definition(f'ZeroPad{n}D'))
        base = f'Pad{n}D' if extends_pad else '_ZeroPadBase'
        attribute = 'padding' if extends_pad else '_pad'
        layer.replace(f'(_Base{n}D)', f'({base})')
        layer.replace('        padding = getattr(self, _PADDING)\n', '')
        layer.replace('input, padding,', f'input, self.{attribute},')
        if extends_pad:
            layer.insert_after(
                'super().__init__(padding, ', "'constant', 0.0, "
            )
        classes[f'ZeroPad{n}D'] = layer.text

    modules = _ops(
        'primitives', 'linear', 'pad_args', 'pad_eager', 'pad_graph', 'zero_pad'
    )
    parts = [module.body() for module in modules]
    if not extends_pad:
        parts.append(layers.definition('_ZeroPadBase'))
    code = Source('layers', '\n\n'.join([*parts, *classes.values()]))
    code.drop_unused_helpers()
    target.check_room_for(code, set(classes))
    names = tree['python/paddle/nn/__init__.py']
    is_new = 'ZeroPad1D' not in target.top_names()
    if is_new:
        target.replace(target.definition('ZeroPad2D'), code.text)
        for line in ('    ZeroPad{}D,\n', "    'ZeroPad{}D',\n"):
            names.replace(line.format(2), ''.join(map(line.format, (1, 2, 3))))
    else:
        # The helpers go in front of the first class.
        classes['ZeroPad1D'] = code.text.split('\n\nclass ZeroPad2D')[0]
        for name, text in classes.items():
            target.replace(target.definition(name), text)
    if 'ZeroPad1d' not in names.top_names():
        aliases = ''.join(f'ZeroPad{n}d = ZeroPad{n}D\n' for n in (1, 2, 3))
        names.insert_before('__all__ = [', f'{aliases}\n')
    _import_for(target, code.text, [*modules, layers])
    _add_test_utils(tree, 'zero_pad')
    _add_suites(tree, 'zero_pad')
    return 'layers_new' if is_new else 'layers'


def sparse_commit(tree: Tree) -> str:
    modules = _ops('sparse_entries', 'sparse')
    code = '\n\n'.join(module.body() for module in modules)
    code = code.replace('def sparse_block_diag', 'def block_diag')
    target = tree.create(
        'python/paddle/sparse/block_diagonal.py', f'import paddle\n\n\n{code}'
    )
    defined = target.top_names()
    target.add_imports(
        [
            (
                only,
                name,
                re.sub(r'^from \.\w+', 'from paddle.tensor.manipulation', line),
            )
            for module in modules
            for only, name, line in module.imports()
            if name not in defined
        ]
    )
    names = tree['python/paddle/sparse/__init__.py']
    anchor = 'from .creation import sparse_coo_tensor'
    names.insert_before(anchor, 'from .block_diagonal import block_diag\n')
    names.insert_after("    'slice',\n", "    'block_diag',\n")
    (hint,) = SPARSE_HINT.findall(_ops('block_args')[0].text)
    tree[MANIPULATION].insert_before(
        '            raise TypeError(message)\n', hint
    )
    _add_suites(tree, 'sparse_block_diag')
    return 'sparse'


# Each returns the name of its message in messages/.
COMMITS: list[Callable[[Tree], str]] = [
    block_diag_commit,
    layers_commit,
    sparse_commit,
]
