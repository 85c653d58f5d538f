"""The guards of the patch tools. `make verify` tests the patches themselves."""

import pytest
from patchset import rules, tree
from patchset.base import SERIES_OF, Failure, git
from verify_patches import check_reasons, check_same_results

from paddle_blockpad.wiring import TESTED_RELEASES


@pytest.fixture
def commit(tmp_path):
    """Commit files to a tree, and return its whole series as patches."""
    root = tmp_path / 'tree'
    root.mkdir()
    git(root, 'init')
    git(root, 'commit', '--allow-empty', '--message=Base')
    git(root, 'tag', 'base')

    def add(source, test='check()\n', message='Add\n\nFails-before: no f'):
        name = f'{len(list(root.rglob("*.py")))}.py'
        for folder, text in (('python', source), ('test', test)):
            (root / folder).mkdir(exist_ok=True)
            (root / folder / name).write_text(text)
        git(root, 'add', '--all')
        git(root, 'commit', f'--message={message}')
        tree.export(root, tmp_path / 'series')
        return sorted((tmp_path / 'series').iterdir())

    return add


def test_a_plain_commit_keeps_the_rules(commit):
    patches = commit('x = 1\n')
    assert not list(rules.violations(patches))
    assert rules.stated_reasons(patches[0]) == ['no f']


@pytest.mark.parametrize(
    ('arguments', 'fault'),
    [
        (['x = 1\n' * 400], 'adds 401 lines'),
        (['x = 1\n', ''], 'has no test'),
        (['x = 1\n', 'check()\n', 'Add'], 'has no "Fails-before:"'),
        (['x._register_grad_hook(f)\n'], 'idiom'),
        (['x = 1  # Only on 2.6.\n'], 'idiom'),
    ],
)
def test_each_rule_refuses(commit, arguments, fault):
    (violation,) = rules.violations(commit(*arguments))
    assert fault in violation


def test_a_series_has_a_limit_too(commit):
    commit('x = 1\n' * 375)
    assert not list(rules.violations(commit('y = 1\n' * 375)))
    (violation,) = rules.violations(commit('z = 1\n'))
    assert 'the series adds 751 lines' in violation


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
    with pytest.raises(Failure, match='stock gives 1'):
        check_same_results({'call': '1'}, patched)


def test_each_tested_release_has_a_series():
    assert tuple(SERIES_OF) == TESTED_RELEASES
    assert all(map(tree.patches_for, TESTED_RELEASES))
