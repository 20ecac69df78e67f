import re
import shlex

import click
import pytest

from moodwire.cli.main import main
from support.reference import reference
from support.servers import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_command_reference_is_that_of_the_commands():
    assert (ROOT / "docs/commands.md").read_text("utf-8") == reference(), "run `make reference`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_example_has_a_real_command_with_the_options_it_requires(page):
    scripts = "".join(re.findall(r"(?s)```sh\n(.*?)```", page.read_text("utf-8"))).replace("\\\n", "")
    for line in re.findall(r"(?m)^moodwire (.*)", scripts):
        name, *arguments = shlex.split(line.partition(" > ")[0], comments=True)
        command = main.commands[name]
        given, _, _ = command.make_parser(click.Context(command)).parse_args(arguments)
        assert {each.name for each in command.params if each.required} <= given.keys(), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
                path
            )
