"""Words, language detection and the ONNX classifier."""

from typing import TYPE_CHECKING

from .errors import ModelError

if TYPE_CHECKING:
    from .classifier import Classifier, Verdict, WordShare

__all__ = ["Classifier", "ModelError", "Verdict", "WordShare"]


def __getattr__(name: str) -> object:
    """Loads the classifier on first use, so that the command line can name `ModelError` at no cost."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import classifier

    return getattr(classifier, name)
