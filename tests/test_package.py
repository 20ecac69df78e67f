"""The package as it is installed."""

import ast
import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from support.servers import ROOT

MAY_IMPORT = {
    "ingest": set(),
    "model": set(),
    "export": {"model"},
    "monitor": {"ingest", "model"},
    "training": {"ingest", "model", "export"},
    "cli": {"ingest", "model", "export", "monitor", "training"},
}


def source_files():
    files = (file for folder in MAY_IMPORT for file in (ROOT / folder).rglob("*"))
    return [file.relative_to(ROOT) for file in files if file.is_file() and "__pycache__" not in file.parts]


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_run_one_way(folder):
    imported = set()
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(file.relative_to(ROOT).parts):
                imported |= {node.module.split(".")[0]} if node.module else {name.name for name in node.names}
    assert imported - {folder, "errors"} == MAY_IMPORT[folder]


def test_the_wheel_holds_every_file_and_scores_without_torch(tmp_path):
    for file in [*source_files(), "pyproject.toml", "README.md", "__init__.py", "errors.py"]:
        (tmp_path / "source" / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, tmp_path / "source" / file)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, tmp_path / "source"],
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {f"moodwire/{file.as_posix()}" for file in source_files()} <= set(wheel.namelist())
        wheel.extractall(tmp_path / "installed")

    program = """
import sys
sys.modules.update(torch=None, gensim=None, transformers=None, onnx=None)  # Importing any of them now fails.
import moodwire.cli.main, moodwire.monitor.services.worker, moodwire.monitor.web.server
assert "installed" in moodwire.cli.main.__file__
moodwire.cli.main.main(["score", "--text", "I love this so much"])
"""
    out = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path / "installed", capture_output=True, check=True
    )
    assert json.loads(out.stdout)["label"] == "positive"
