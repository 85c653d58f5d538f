"""Test the patch tools. `make verify` tests the patches themselves."""

import zipfile

import edit_patches
import pytest
from patchset import rules, tree
from patchset.base import SERIES, SERIES_OF, Failure, git
from verify_patches import check_reasons, check_same_results

from paddle_blockpad._paddle.releases import TESTED_RELEASES

REASONS = {'Add': ['no f']}


@pytest.fixture
def commit(tmp_path):
    """Return a function that adds a commit and returns all patches so far."""
    root = tmp_path / 'tree'
    root.mkdir()
    git(root, 'init')
    git(root, 'commit', '--allow-empty', '--message=Base')
    git(root, 'tag', 'base')

    def add(source, test='check()\n', message='Add', tests='test/legacy_test'):
        name = f'{len(list(root.rglob("*.py")))}.py'
        for folder, text in (('python', source), (tests, test)):
            (root / folder).mkdir(parents=True, exist_ok=True)
            (root / folder / name).write_text(text)
        git(root, 'add', '--all')
        git(root, 'commit', f'--message={message}')
        tree.export(root, tmp_path / 'series')
        return sorted((tmp_path / 'series').iterdir())

    return add


def test_a_plain_commit_keeps_the_rules(commit):
    patches = commit('x = 1\n')
    assert not list(rules.violations(patches, REASONS))
    (lost,) = rules.violations(patches, {**REASONS, 'Lost': ['no g']})
    assert '"Lost"' in lost


@pytest.mark.parametrize(
    ('arguments', 'fault'),
    [
        (['x = 1\n' * 400], 'adds 401 lines'),
        (['x = 1\n', ''], 'has no test'),
        (['x = 1\n', 'check()\n', 'Other'], 'has no entry'),
        (['x = 1\n', 'check()\n', 'Add', 'test/dygraph_to_static'], 'outside'),
        (['x._register_grad_hook(f)\n'], 'idiom'),
        (['x = 1  # Only on 2.6.\n'], 'idiom'),
    ],
)
def test_each_rule_refuses(commit, arguments, fault):
    *_, violation = rules.violations(commit(*arguments), REASONS)
    assert fault in violation


def test_a_series_has_a_limit_too(commit):
    commit('x = 1\n' * 300)
    commit('w = 1\n' * 300)
    assert not list(rules.violations(commit('y = 1\n' * 200), REASONS))
    (violation,) = rules.violations(commit('z = 1\n'), REASONS)
    assert 'the series adds 801 lines' in violation


def test_a_test_must_fail_for_the_stated_reason():
    def failure(error):
        return f'Traceback (most recent call last):\n  say("slow")\n{error}\n'

    slow, broken = failure('AssertionError: slow'), failure('ImportError: x')
    check_reasons({'a': slow}, ['slow'])
    with pytest.raises(Failure, match='no test fails with "slow"'):
        check_reasons({'a': broken}, ['slow'])
    with pytest.raises(Failure, match='b fails for another reason'):
        check_reasons({'a': slow, 'b': broken}, ['slow'])


@pytest.mark.parametrize('patched', [{}, {'call': '2'}])
def test_a_changed_or_lost_result_is_found(patched):
    with pytest.raises(Failure, match='it gave 1'):
        check_same_results({'call': '1'}, patched, 'call')


def test_only_a_disclosed_change_is_allowed():
    before, after = {'[rows move] call': '1'}, {'[rows move] call': '2'}
    check_same_results(before, after, 'Now the rows move.')
    with pytest.raises(Failure, match='it gave 1'):
        check_same_results(before, after, 'No result changes.')


def test_a_commit_can_be_submitted_as_it_is():
    for release in TESTED_RELEASES:
        for patch in tree.patches_for(release):
            assert 'Fails-before' not in rules.message(patch)


@pytest.fixture
def trees(tmp_path, monkeypatch):
    """Make three series of two commits for a tiny wheel, and unpack 3.3."""
    with zipfile.ZipFile(tmp_path / 'wheel', 'w') as wheel:
        for name in 'abc':
            wheel.writestr(f'paddle/{name}.py', 'x = 0\n')
    monkeypatch.setattr(tree, 'wheel', lambda release: tmp_path / 'wheel')
    monkeypatch.setattr(edit_patches, 'PATCHES', tmp_path)
    monkeypatch.setattr(edit_patches, 'TREES', tmp_path / 'trees')
    tree.unpack('3.3.1', tmp_path / 'first')
    for name in 'ab':
        change(tmp_path / 'first', name, 1, f'--message=Set {name}')
    for series in SERIES:
        tree.export(tmp_path / 'first', tmp_path / series)
    edit_patches.unpack('3.3', [])
    return tmp_path / 'trees'


def change(root, name, value, message):
    (root / f'python/paddle/{name}.py').write_text(f'x = {value}\n')
    git(root, 'commit', '--all', message)


def test_only_what_an_edit_needs_is_unpacked(trees):
    edit_patches.unpack('3.0', ['python/paddle/c.py'])
    assert len(list((trees / '3.3').rglob('*.py'))) == 2
    assert len(list((trees / '3.0').rglob('*.py'))) == 3
    with pytest.raises(Failure, match=r'has no python/d\.py'):
        edit_patches.unpack('2.6', ['python/d.py'])


STOP_AT_THE_FIRST = '-c', 'sequence.editor=sed -i 1s/pick/edit/'


@pytest.mark.parametrize(
    ('command', 'refusal'),
    [
        ([*STOP_AT_THE_FIRST, 'rebase', '-i', 'base'], 'in a rebase'),
        (['checkout', 'HEAD~'], 'on no branch'),
        (['reset', 'HEAD~'], 'not committed'),
        (['reset', '--hard', 'base'], 'no commit since'),
        (['tag', '--delete', 'base'], 'base'),
    ],
)
def test_export_keeps_the_patches_of_an_unfinished_tree(
    trees, command, refusal
):
    before = edit_patches.contents(trees.parent / '3.3')
    git(trees / '3.3', *command)
    with pytest.raises(Failure, match=refusal):
        edit_patches.export('3.3', [])
    assert edit_patches.contents(trees.parent / '3.3') == before


def test_a_stale_tree_is_refused(trees):
    for value in (2, 3):  # A tree's own export must not make it stale.
        change(trees / '3.3', 'b', value, '--message=Set b again')
        edit_patches.export('3.3', [])
    change(trees.parent / 'first', 'a', 4, '--message=Newer')
    tree.export(trees.parent / 'first', trees.parent / '3.3')
    with pytest.raises(Failure, match='have changed since'):
        edit_patches.export('3.3', [])
    assert (trees.parent / '3.3/0003-Newer.patch').exists()


def test_a_change_is_carried_to_every_series(trees):
    change(trees / '3.3', 'a', 5, '--fixup=HEAD~')
    edit_patches.carry('3.3', [])
    for series in SERIES:
        edit_patches.export(series, [])
        first, _ = sorted((trees.parent / series).iterdir())
        assert '+x = 5' in first.read_text()


def test_a_conflict_is_left_for_its_author(trees):
    edit_patches.unpack('2.6', [])
    change(trees / '2.6', 'a', 6, '--message=Differ')
    change(trees / '3.3', 'a', 5, '--fixup=HEAD~')
    with pytest.raises(Failure, match=r'conflict in \S+2\.6\. '):
        edit_patches.carry('3.3', [])
    with pytest.raises(Failure, match='in a rebase or similar'):
        edit_patches.export('2.6', [])


def test_the_first_commit_is_edited_under_either_subject(trees, capsys):
    edit_patches.unpack('2.6', [])
    edit_patches.unpack('3.0', [])
    for series, subject in (
        ('3.3', 'Make block_diag linear in the number of blocks'),
        ('2.6', 'Add paddle.block_diag'),
    ):
        git(trees / series, *STOP_AT_THE_FIRST, 'rebase', '-i', 'base')
        git(trees / series, 'commit', '--amend', f'--message={subject}')
        if series == '3.3':
            change(trees / series, 'a', 5, '--fixup=HEAD')
        git(trees / series, 'rebase', '--continue')
    edit_patches.carry('3.3', [])
    printed = capsys.readouterr().out
    assert '3.0 has no commit "Make' in printed
    assert '3.0 has the change' not in printed
    for series, value in (('2.6', 5), ('3.0', 1), ('3.3', 5)):
        edit_patches.export(series, [])
        first, _ = sorted((trees.parent / series).iterdir())
        assert f'+x = {value}' in first.read_text()


def test_a_patch_applies_where_the_docstring_example_differs(tmp_path):
    """Paddle's develop branch prints block_diag's example in another way."""
    root, path = tmp_path / 'tree', tmp_path / 'tree' / 'a.py'
    root.mkdir()
    start, example = '"""\n' + '>>> show()\n' * 5, '    [0, 7],\n' * 3
    path.write_text(f'{start}{example}"""\nbody()\n')
    git(root, 'init')
    git(root, 'add', '--all')
    git(root, 'commit', '--message=Base')
    git(root, 'tag', 'base')
    path.write_text(f'{start}{example}>>> more()\n"""\nbody()\n')
    git(root, 'commit', '--all', '--message=Add')
    tree.export(root, tmp_path / 'series')

    path.write_text(f'{start}other\n"""\nbody()\n')
    git(root, 'apply', *(tmp_path / 'series').iterdir())
    assert path.read_text() == f'{start}other\n>>> more()\n"""\nbody()\n'


def test_a_fixup_is_never_exported_or_dropped(trees):
    change(trees / '3.3', 'a', 5, '--message=fixup! No such commit')
    with pytest.raises(Failure, match='not folded in'):
        edit_patches.export('3.3', [])
    with pytest.raises(Failure, match='no commit "No such commit"'):
        edit_patches.carry('3.3', [])


def test_each_tested_release_has_a_series():
    assert tuple(SERIES_OF) == TESTED_RELEASES
    assert all(map(tree.patches_for, TESTED_RELEASES))
