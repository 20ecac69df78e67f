import subprocess
import sys

import click
from click.testing import CliRunner

from moodwire.cli.reading import reading_options
from moodwire.ingest.files import ReadOptions


def test_the_options_arrive_as_one_argument():
    seen = []

    @click.command()
    @click.argument("path")
    @reading_options
    @click.option("--out")
    def command(path, out, reading):
        seen.append((path, out, reading))

    arguments = ["f", "--out", "o", "--text-field", "words", "--no-reposts", "--date-order", "dmy"]
    CliRunner().invoke(command, arguments, env={"MOODWIRE_TIMEZONE": "Asia/Almaty"}, catch_exceptions=False)
    assert seen == [("f", "o", ReadOptions("words", timezone="Asia/Almaty", date_order="dmy", reposts=False))]


def test_declaring_the_options_imports_no_reader():
    check = "import sys, moodwire.cli.reading; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
