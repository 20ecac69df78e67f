"""A recipe: the TOML file that says what is trained on what. recipes/default.toml explains each key."""

from pathlib import Path
from typing import Literal

import msgspec

from .errors import TrainingError

_BUILT_IN = Path(__file__).parent / "recipes"


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the file. Corpora are named by patterns under the data folder."""


class VocabularyRecipe(Section, frozen=True):
    tokenizer: str
    corpora: list[str]
    whole_words: dict[str, int]


class TeacherRecipe(Section, frozen=True):
    model: str
    layers: int
    tuned_layers: int
    learning_rate: float
    tune_on: dict[str, int]
    languages: list[str]
    label: dict[str, int]
    times: float = 1.0


class FeatureRecipe(Section, frozen=True):
    model: str
    """A pretrained model, or one of the recipe's teachers."""
    layer: Literal["input", "output"]
    size: int
    languages: list[str] | None = None


class Schedule(Section, frozen=True):
    epochs: int
    batch_posts: int
    learning_rate: float
    offset_rate: float
    weight_decay: float
    word_dropout: float = 0.0
    optimizer: Literal["muon", "adam", "rmsprop"] = "muon"
    """RMSProp's rate is constant. The others' warms up and then falls to zero."""
    adagrad_offsets: bool = False
    """Rare pieces then learn as fast as common ones, which suits many soft labels and not a few hard ones."""


class TargetsRecipe(Section, frozen=True):
    prior_weight: float = 0.5
    from_teachers: float = 0.5
    from_tones: float = 0.3
    side_by_side: float = 0.3


class StudentRecipe(Section, frozen=True):
    vector_size: int
    hidden_size: int
    dense_size: int
    projection_size: int
    dropout: float
    features: list[FeatureRecipe]
    labels: dict[str, float]
    prior_weight: float
    negation: float
    calibrate_on: list[str]
    schedule: Schedule
    targets: TargetsRecipe = TargetsRecipe()
    plain_text: dict[str, float] = {}
    weak_neutrals: list[str] = []
    never_neutral: list[str] = []
    more_names: str = ""


class FinishRecipe(Section, frozen=True):
    written: float
    targets: float
    labels: dict[str, float]
    schedule: Schedule


class RefineRecipe(Section, frozen=True):
    label: dict[str, int]
    times: float
    variations: dict[str, int]
    variation_times: float
    ngram_shares: dict[str, float]
    schedule: Schedule
    label_share: float = 1.0
    bundles: list[str] = []
    labels: dict[str, float] = {}
    prior_weights: dict[str, float] = {}


class Recipe(Section, frozen=True):
    seed: int
    languages: list[str]
    vocabulary: VocabularyRecipe
    detector: dict[str, int]
    student: StudentRecipe
    withheld: list[str] = []
    teachers: dict[str, TeacherRecipe] = {}
    finish: FinishRecipe | msgspec.UnsetType = msgspec.UNSET
    refine: RefineRecipe | msgspec.UnsetType = msgspec.UNSET


def read_recipe(name: str) -> Recipe:
    """A built-in recipe by its name, or a file."""
    built_in = _BUILT_IN / f"{name}.toml"
    try:
        return msgspec.toml.decode((built_in if built_in.is_file() else Path(name)).read_bytes(), type=Recipe)
    except (OSError, msgspec.DecodeError) as error:
        raise TrainingError(
            f"Cannot use the recipe {name}: {error}. Give 'default' or a TOML file."
        ) from error
