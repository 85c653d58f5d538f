"""Edits to Python source that keep every other line as it is."""

from __future__ import annotations

import ast
import builtins
import re

from .base import Failure, ruff


class Source:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text

    def nodes(self) -> list[ast.stmt]:
        return ast.parse(self.text).body

    def replace(self, old: str, new: str) -> None:
        count = self.text.count(old)
        if count != 1:
            raise Failure(f'{self.path}: expected {old!r} once, found {count}')
        self.text = self.text.replace(old, new)

    def insert_before(self, anchor: str, new: str) -> None:
        self.replace(anchor, new + anchor)

    def insert_after(self, anchor: str, new: str) -> None:
        self.replace(anchor, anchor + new)

    def definition(self, name: str) -> str:
        """The text of the one top-level function or class of this name."""
        found = [
            node
            for node in self.nodes()
            if isinstance(node, (ast.FunctionDef, ast.ClassDef))
            and node.name == name
        ]
        if len(found) != 1:
            raise Failure(
                f'{self.path}: expected one definition of {name}, '
                f'found {len(found)}'
            )
        first = min(n.lineno for n in (found[0], *found[0].decorator_list))
        lines = self.text.splitlines(keepends=True)
        return ''.join(lines[first - 1 : found[0].end_lineno])

    def imports(self) -> list[tuple[bool, str, str]]:
        """(only for type checking, bound name, statement) for each import."""
        found = []
        for top in self.nodes():
            typing_only = _is_type_checking(top)
            for node in top.body if isinstance(top, ast.If) else [top]:
                if isinstance(node, (ast.Import, ast.ImportFrom)):
                    for alias in list(node.names):
                        node.names = [alias]
                        name = alias.asname or alias.name
                        found.append((typing_only, name, ast.unparse(node)))
        return found

    def body(self) -> str:
        """All that follows the docstring and the imports."""
        header = [
            node
            for node in self.nodes()
            if isinstance(node, (ast.Import, ast.ImportFrom))
            or _is_type_checking(node)
        ]
        lines = self.text.splitlines(keepends=True)
        return ''.join(lines[header[-1].end_lineno :]).strip() + '\n'

    def top_names(self) -> set[str]:
        names = {name for _, name, _ in self.imports()}
        for node in self.nodes():
            if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
                names.add(node.name)
            elif isinstance(node, ast.Assign):
                names.update(
                    t.id for t in node.targets if isinstance(t, ast.Name)
                )
        return names

    def used_names(self) -> set[str]:
        nodes = ast.walk(ast.parse(self.text))
        return {node.id for node in nodes if isinstance(node, ast.Name)}

    def drop_unused_helpers(self) -> None:
        while unused := [
            name
            for name in self.top_names() - self.used_names()
            if name.startswith('_')
        ]:
            self.replace(self.definition(unused[0]) + '\n\n', '')

    def check_room_for(self, code: Source, replaced: set[str]) -> None:
        """Stop if a name here clashes with one that `code` defines or needs."""
        needed = code.top_names() | (code.used_names() & vars(builtins).keys())
        if clashes := sorted((needed & self.top_names()) - replaced):
            raise Failure(f'{self.path}: already defines {", ".join(clashes)}')

    def add_imports(self, imports: list[tuple[bool, str, str]]) -> None:
        """Add the imports whose names are not bound yet, in sorted order."""
        bound = {name for _, name, _ in self.imports()}
        new = sorted({entry for entry in imports if entry[1] not in bound})
        typing = ''.join(f'    {line}\n' for only, _, line in new if only)
        plain = ''.join(f'{line}\n' for only, _, line in new if not only)
        if typing and 'if TYPE_CHECKING:\n' in self.text:
            self.insert_after('if TYPE_CHECKING:\n', typing)
        elif typing:
            body = self.body()
            self.replace(body, f'if TYPE_CHECKING:\n{typing}\n{body}')
        self.insert_after('\nimport paddle\n', plain)
        name = '--stdin-filename=module.py'
        fix = ('check', '--select=I', '--fix-only', name)
        self.text = ruff(*fix, stdin=self.text)


def _is_type_checking(node: ast.stmt) -> bool:
    return (
        isinstance(node, ast.If) and ast.unparse(node.test) == 'TYPE_CHECKING'
    )


def relative_to_paddle(statement: str, path: str) -> str:
    """`from paddle.a import b` as the file at `path` says it with dots."""
    dots = '.' * (path.count('/') - 1)
    return re.sub(r'^from paddle\b\.?', f'from {dots}', statement)
