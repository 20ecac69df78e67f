"""A made-up data folder, a tiny pretrained model and a recipe for them."""

import json
import random
import string

WORDS = {
    "en": {
        "negative": ["awful", "broken", "rude"],
        "neutral": ["listed", "weekly", "stored"],
        "positive": ["lovely", "superb", "kind"],
        None: ["the", "parcel", "was", "this", "shop", "and", "then"],
    },
    "kk": {
        "negative": ["жаман", "бұзық"],
        "neutral": ["апталық", "жазулы"],
        "positive": ["керемет", "әдемі"],
        None: ["бұл", "дүкен", "бүгін", "және", "кітап"],
    },
    "fi": {None: ["tämä", "kauppa", "oli", "ja", "sitten", "paketti"]},
}

RECIPE = """
seed = 1
languages = ["en", "kk", "kk-Latn"]
detector = {{ "language/*.train" = 1000, "sentiment/*/*.train" = 1000 }}

[vocabulary]
tokenizer = "{model}"
corpora = ["sentiment/*/*.train"]
whole_words = {{ en = 50, kk = 50 }}

[student]
vector_size = 8
dense_size = 16
hidden_size = 8
projection_size = 16
dropout = 0.1
features = [
    {{ model = "{model}", layer = "input", size = 8 }},
    {{ model = "tiny", layer = "output", size = 4 }},
]
labels = {{ "sentiment/*/*.train" = 1.0, "targets/*/*.train" = 2.0 }}
prior_weight = 0.5
negation = 0.005
calibrate_on = ["sentiment/*/*.valid", "targets/*/*.valid"]
schedule = {{ epochs = 4, batch_posts = 32, learning_rate = 0.02, offset_rate = 3.0, weight_decay = 0.0 }}

[finish]
written = 1.0
targets = 0.5
labels = {{ "sentiment/kk/*.train" = 0.5 }}
schedule = {{ epochs = 1, batch_posts = 32, learning_rate = 0.005, offset_rate = 1.0, weight_decay = 0.0 }}

[refine]
label = {{ "sentiment/*/*.train" = 400, "targets/*/*.train" = 200 }}
times = 1.0
variations = {{ en = 300 }}
variation_times = 0.5
ngram_shares = {{ en = 0.3, kk = 0.3 }}

[refine.schedule]
epochs = 1
batch_posts = 32
learning_rate = 0.003
offset_rate = 0.02
weight_decay = 0.0
adagrad_offsets = true

[teachers.tiny]
model = "{model}"
layers = 1
tuned_layers = 1
learning_rate = 0.02
tune_on = {{ "sentiment/*/*.train" = 1000, "targets/*/*.train" = 100 }}
languages = ["en", "kk"]
label = {{ "unlabelled/*/*" = 100 }}
"""


def made_up_posts(lang, count, seed):
    rng, words = random.Random(seed), WORDS[lang]
    for _ in range(count):
        label = rng.choice([label for label in words if label] or [None])
        text = [*rng.choices(words[None], k=rng.randint(3, 7)), rng.choice(words[label])]
        yield {"text": " ".join(rng.sample(text, len(text))), "lang": lang, "label": label}


def made_up_comparisons(count, seed):
    """Each text has two names, and a row for the attitude to each."""
    rng = random.Random(seed)
    for _ in range(count):
        names, labels = (
            rng.sample(["Brenvo", "Dexa", "Lumio"], 2),
            rng.sample(["negative", "neutral", "positive"], 2),
        )
        text = " and ".join(
            f"{name} was {rng.choice(WORDS['en'][label])}" for name, label in zip(names, labels, strict=True)
        )
        for name, label in zip(names, labels, strict=True):
            spans = [[text.index(name), text.index(name) + len(name)]]
            yield {"text": text, "lang": "en", "label": label, "target": name, "spans": spans}


def write_data(folder):
    files = {"language/plain.train": ("fi", 100), "unlabelled/en/posts": ("en", 100)}
    for lang in ("en", "kk"):
        files |= {f"sentiment/{lang}/shop.{split}": (lang, 60) for split in ("valid", "test")}
        files[f"sentiment/{lang}/shop.train"] = (lang, 400)
    for name, (lang, count) in files.items():
        path = folder / f"{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(post) + "\n" for post in made_up_posts(lang, count, name)))
    (folder / "targets/en").mkdir(parents=True)
    for split, count in (("train", 300), ("valid", 30), ("test", 30)):
        lines = (json.dumps(row) + "\n" for row in made_up_comparisons(count, split))
        (folder / f"targets/en/rivals.{split}.jsonl").write_text("".join(lines))
    return folder


def write_recipe(folder):
    """The pretrained model has XLM-R's shape and random weights."""
    import torch
    from transformers import XLMRobertaConfig, XLMRobertaModel, XLMRobertaTokenizer

    words = [word for kinds in WORDS.values() for listed in kinds.values() for word in listed]
    pieces = [(special, 0.0) for special in ("<s>", "<pad>", "</s>", "<unk>", "<mask>")]
    pieces += [(letter, -9.0) for letter in sorted({"▁", *string.ascii_lowercase, *"".join(words)})]
    pieces += [(f"▁{word}", -5.0) for word in words[::2]]
    XLMRobertaTokenizer(vocab=pieces).save_pretrained(folder / "pretrained")
    torch.manual_seed(0)
    shape = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    XLMRobertaModel(XLMRobertaConfig(vocab_size=len(pieces), **shape)).save_pretrained(folder / "pretrained")
    (folder / "recipe.toml").write_text(RECIPE.format(model=(folder / "pretrained").as_posix()))
    return folder / "recipe.toml"
