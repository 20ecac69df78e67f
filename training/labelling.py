"""Tunes each teacher and has it label text. Both are slow, so both are kept in the work folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl
import torch
from tqdm import tqdm

from .checkpoints import replacing, settings_key
from .corpora import read_corpora, sample_corpora
from .recipe import TeacherRecipe
from .teacher import Teacher, tune_teacher

_SHARD_POSTS = 2048


@dataclass(frozen=True)
class Labeller:
    """One teacher's work. The teacher is loaded, and tuned, only when something is missing."""

    name: str
    recipe: TeacherRecipe
    seed: int
    data: Path
    work: Path
    device: str

    @property
    def folder(self) -> Path:
        recipe = self.recipe
        tuning = recipe.model, recipe.layers, recipe.tuned_layers, recipe.learning_rate, recipe.tune_on
        return self.work / f"{self.name}-{settings_key(self.seed, *tuning)}"

    @cached_property
    def teacher(self) -> Teacher:
        torch.manual_seed(self.seed)
        teacher = Teacher(self.recipe).to(self.device)
        # A text costs the same however many labels it has, so it brings all that these corpora hold for it.
        texts = sample_corpora(self.data, self.recipe.tune_on, self.seed).select("text")
        labelled = pl.concat(read_corpora(self.data, pattern) for pattern in self.recipe.tune_on)
        posts = texts.join(labelled, "text", maintain_order="left_right")
        tune_teacher(teacher, posts, self.recipe.learning_rate, self.seed, self.folder / "tuned.pt")
        return teacher.eval()

    def labelled_posts(self) -> pl.DataFrame:
        """Posts with the columns of `Teacher.label`. A text that it has labelled is not labelled again."""
        recipe, folder = self.recipe, self.folder / "labels"
        posts = sample_corpora(self.data, recipe.label, self.seed, pl.col("lang").is_in(recipe.languages))
        done = list(folder.glob("*.parquet"))
        new = posts.join(pl.read_parquet(done), "text", "anti", maintain_order="left") if done else posts
        shards = list(new["text"].to_frame().iter_slices(_SHARD_POSTS))
        for number, shard in enumerate(tqdm(shards, f"Labelling by {self.name}"), len(done)):
            labelled = self.teacher.label(shard["text"])
            with replacing(folder / f"{number:04}.parquet") as partial:
                labelled.write_parquet(partial)
        return posts.join(pl.read_parquet(list(folder.glob("*.parquet"))), "text", maintain_order="left")
