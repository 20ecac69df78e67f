import shutil
import subprocess
import sys

import pytest

from moodwire.model import Classifier, ModelError, runtime
from moodwire.model.bundle import FILES, MANIFEST, TARGET_GRAPH
from moodwire.model.loading import SHIPPED


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "copy")


def test_a_copy_is_the_same_model(copy, shipped_classifier):
    # Git may check the manifest out with Windows line ends.
    (copy / MANIFEST).write_bytes((copy / MANIFEST).read_bytes().replace(b"\n", b"\r\n"))
    assert Classifier(copy).model_id == shipped_classifier.model_id


def test_the_shipped_bundle_is_small_and_names_its_languages(shipped_classifier):
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 50_000_000
    assert " ".join(shipped_classifier.languages) == "ar de en es fr hi id it ja kk nl pt ru uk zh"


@pytest.mark.parametrize("name", [MANIFEST, *FILES, TARGET_GRAPH])
def test_a_cut_file_is_refused(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:100])
    with pytest.raises(ModelError, match=r"is damaged .* Copy or export it again"):
        Classifier(copy)


@pytest.mark.parametrize(("found", "fix"), [(99, "Upgrade"), (1, "Train it again")])
def test_another_format_is_refused(tmp_path, found, fix):
    (tmp_path / MANIFEST).write_text(f'{{"format": {found}}}')
    with pytest.raises(ModelError, match=f"format {found}.*{fix}"):
        Classifier(tmp_path)


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(ModelError, match=r"has no manifest\.json"):
        Classifier(tmp_path / "missing")


def test_cuda_without_a_gpu_is_an_error_and_auto_is_the_cpu(monkeypatch):
    monkeypatch.setattr(runtime, "_has_gpu", lambda: False)
    with pytest.raises(ModelError, match="no NVIDIA GPU"):
        Classifier(device="cuda")
    assert Classifier(device="auto").device == "cpu"


def test_the_error_and_the_labels_import_nothing_heavy():
    program = """
import sys
sys.modules.update(numpy=None, polars=None, onnxruntime=None)  # Importing any of them now fails.
from moodwire.model import ModelError, labels
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
