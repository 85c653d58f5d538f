"""The manual's links lead somewhere, and the two READMEs say the same."""

import re

import pytest
from support import IS_2_6, ROOT, python

PAGES = sorted([*ROOT.glob('*.md'), *ROOT.glob('docs/**/*.md')])
READMES = [
    (ROOT / name).read_text('utf-8')
    for name in ('README.md', 'docs/README.zh-CN.md')
]
CODE = re.compile(r'```.*?```', re.S)


def anchors(page):
    headings = re.findall(
        r'^#+ (.*)', CODE.sub('', page.read_text('utf-8')), re.M
    )
    return {
        re.sub(r'[^\w -]', '', heading.lower()).replace(' ', '-')
        for heading in headings
    }


@pytest.mark.parametrize('page', PAGES, ids=lambda p: str(p.relative_to(ROOT)))
def test_links(page):
    prose = re.sub(r'`[^`]*`', '', CODE.sub('', page.read_text('utf-8')))
    for link in re.findall(r'\]\((?!https?:)([^)]+)\)', prose):
        path, _, anchor = link.partition('#')
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_chinese_readme_has_the_same_commands_and_figures():
    def commands(text):
        return [re.sub(' +#.*', '', code) for code in CODE.findall(text)]

    def figures(text):
        return sorted(re.findall(r'\d+(?:\.\d+)*', CODE.sub('', text)))

    english, chinese = READMES
    assert commands(english) == commands(chinese) != []
    assert figures(english) == figures(chinese) != []


def test_the_readme_shows_what_stock_does(without_package):
    lines = re.findall('>>> (.*)', READMES[0])[:5]
    *setup, call = (line for line in lines if 'blockpad' not in line)
    program = '\n'.join([*setup, f'print({call})'])
    result = python('-c', program, env=without_package, status=None)
    if IS_2_6:
        assert "no attribute 'block_diag'" in result.stderr
    else:
        assert f'returns `{result.stdout.strip()}`' in READMES[0]
