"""Installed outside the checkout, the package runs the quickstart."""

import re
import shutil
import site
import subprocess
import venv
import zipfile

import pytest
from patchset.base import git
from support import EXAMPLES, ROOT, python

from paddle_blockpad import __version__
from paddle_blockpad.native.extensions import ARITHMETIC, COPYING, FOLDER


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / 'checkout'
    shutil.copytree(ROOT / 'python', folder / 'python')
    for name in (
        'pyproject.toml',
        'README.md',
        'LICENSE',
        'NOTICE',
        '.gitignore',
    ):
        shutil.copy(ROOT / name, folder)
    git(folder, 'init')
    git(folder, 'add', '.')
    git(folder, 'commit', '-m', 'Copy')
    return folder


def install_and_run(requirement, folder):
    """Install `requirement` into a new environment, and run the quickstart.

    To save time, the environment borrows Paddle and pip from this one.
    """
    venv.create(folder)
    (packages,) = folder.glob('lib/python*/site-packages')
    (packages / 'borrowed.pth').write_text('\n'.join(site.getsitepackages()))
    options = {'executable': folder / 'bin' / 'python', 'cwd': folder}
    flags = '--no-deps', '--no-build-isolation', '--ignore-installed'
    python('-m', 'pip', 'install', *flags, requirement, **options)
    where = 'import paddle_blockpad as p; print(p.__file__)'
    assert python('-c', where, **options).stdout.startswith(str(packages))
    output = subprocess.check_output(
        [folder / 'bin' / 'paddle-blockpad', 'run', EXAMPLES / 'quickstart.py'],
        cwd=folder,
        text=True,
    )
    losses = [float(loss) for loss in re.findall(r'loss (\S+)', output)]
    assert '[0 0 5 6]' in output
    assert losses[-1] < losses[0] / 20


def test_the_changelog_starts_with_this_version():
    changelog = (ROOT / 'CHANGELOG.md').read_text('utf-8')
    assert re.search('^## (.*)', changelog, re.M)[1] == __version__


def test_wheel(checkout, tmp_path):
    flags = '--no-deps', '--no-build-isolation', f'--wheel-dir={tmp_path}'
    python('-m', 'pip', 'wheel', *flags, checkout)
    (wheel,) = tmp_path.glob('*.whl')
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        (metadata,) = (name for name in names if name.endswith('METADATA'))
        text = archive.read(metadata).decode()
    assert 'paddle_blockpad/py.typed' in names
    for source in (*COPYING.sources, *ARITHMETIC.sources):
        assert f'paddle_blockpad/native/{source.relative_to(FOLDER)}' in names
    (paddle_line,) = re.findall('Requires-Dist: paddlepaddle.*', text)
    assert 'extra ==' in paddle_line
    install_and_run(wheel, tmp_path / 'env')


def test_git_url(checkout, tmp_path):
    install_and_run(f'git+{checkout.as_uri()}', tmp_path / 'env')
