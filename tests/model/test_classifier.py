"""The shipped model, through its public interface."""

import random
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwire.model import Classifier, Verdict
from moodwire.model.labels import LABELS
from moodwire.model.words import split_words

WORDS = "the app is not very slow great awful today but I love hate it 😡 :) сервис очень плохой ეს".split()  # noqa: SIM905
WORDS += ["最高の日", "แย่", "#NotBad"]
KNOWN_MISS = pytest.mark.xfail(strict=True, reason="a known weakness of the shipped model: see docs/model.md")


def made_up_posts(count, seed=0):
    rng = random.Random(seed)

    def word():
        return (
            rng.choice(WORDS)
            if rng.random() < 0.8
            else "".join(rng.choices("aeinorst", k=rng.randint(2, 14)))
        )

    return [" ".join(word() for _ in range(rng.choice([0, 1, 2, 5, 9, 17, 30, 120]))) for _ in range(count)]


@pytest.mark.parametrize(
    ("text", "lang", "label"),
    [
        ("Third outage this week #awful #neveragain", "en", "negative"),
        ("The update is terrible!!!!!!", "en", "negative"),
        ("Not helpful at all", "en", "negative"),
        ("NOT HELPFUL AT ALL", "en", "negative"),
        ("nothing in my size :(", "en", "negative"),
        ("parcel came early 💓💓💓💓💓", "en", "positive"),
        ("Parcel came early 💓", "en", "positive"),
        ("this is amaaaaazing", "en", "positive"),
        ("заказ уже привезли)))", "ru", "positive"),
        ("заказ так и не привезли(((", "ru", "negative"),
        ("офис (второй этаж)", "ru", "neutral"),
        ("қызмет өте нашар", "kk", "negative"),
        ("кызмет оте нашар", "kk", "negative"),
        ("qyzmet ote nashar", "kk", "negative"),
        ("доставка өте нашар", "kk", "negative"),
        ("@someone 😡😡 https://example.org/a", "und", "negative"),
        (":)", "und", "positive"),
        ("Me encanta este lugar, es precioso", "es", "positive"),
        ("Que atendimento horrível, nunca mais volto", "pt", "negative"),
        ("Das war ein wunderschöner Abend", "de", "positive"),
        ("Ce service est vraiment nul", "fr", "negative"),
        ("Che bella giornata, sono felice", "it", "positive"),
        ("الخدمة سيئة جدا", "ar", "negative"),
        ("Дякую, це було чудово", "uk", "positive"),
        ("Pelayanannya sangat buruk dan mengecewakan", "id", "negative"),
        ("yeh film bahut achhi hai, maza aa gaya", "hi", "positive"),
        ("यह सेवा बहुत खराब है", "hi", "negative"),
        ("このサービスはひどいです", "ja", "negative"),
        ("배송이 빨라서 정말 만족합니다", "ko", None),
        ("质量太差了，非常失望", "zh", "negative"),
        ("อาหารอร่อยมาก ชอบสุดๆ", "th", None),
        ("Kargo çok geç geldi, rezalet bir hizmet", "tr", None),
        ("Zorvex 的服务非常好", "zh", "positive"),
        ("Zorvex 最悪", "ja", "negative"),
        ("Zorvex سيء", "ar", "negative"),
        ("Wat een prachtige dag, ik ben zo blij", "nl", "positive"),
    ],
)
def test_text_as_people_type_it(shipped_classifier, text, lang, label):
    [verdict] = shipped_classifier.score([text])
    assert (verdict.lang, verdict.label) == (lang, label)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("I can't recommend this dentist enough", "positive"),
        pytest.param("It's impossible not to love this game", "positive", marks=KNOWN_MISS),
        pytest.param("Haven't had a single crash in a year", "positive", marks=KNOWN_MISS),
        pytest.param("Ни разу не подвели", "positive", marks=KNOWN_MISS),
        ("Ninguna queja, llegó a tiempo", "positive"),
        ("Dear team, I would appreciate it if someone finally answered my emails", "negative"),
        ("Would be great if the app actually worked", "negative"),
        ("Charged twice for one ride", "negative"),
        ("Mi pedido no ha llegado", "negative"),
        ("Used to be my favourite app, now it's all ads", "negative"),
        ("The band absolutely killed it tonight", "positive"),
        pytest.param("that drop was sick", "positive", marks=KNOWN_MISS),
        pytest.param("the sequel is mid", "negative", marks=KNOWN_MISS),
        ("Ну это кринж", "negative"),
        ("Is it a bad idea to update now?", "neutral"),
        ("Посоветуйте хороший банк", "neutral"),
        ("5 stars", "positive"),
        ("0/10 do not buy", "negative"),
        ("Estafa", "negative"),
        ("Не советую", "negative"),
        ("Flew with them today #NotHappy", "negative"),
        ("new build is out 👎🏽", "negative"),
        ("new build is out :thumbsdown:", "negative"),
        ("ᴛʜᴇ ᴡᴏʀꜱᴛ ꜱᴇʀᴠɪᴄᴇ ɪ ʜᴀᴠᴇ ᴇᴠᴇʀ ʜᴀᴅ", "negative"),
        ("this app is sh*t", "negative"),
    ],
)
def test_what_the_words_alone_do_not_say(shipped_classifier, text, label):
    assert shipped_classifier.score([text])[0].label == label


@pytest.mark.parametrize(
    ("text", "lang"),
    [
        ("ВЕРНИТЕ МОИ ДЕНЬГИ", "ru"),
        ("GIVE ME MY MONEY BACK", "en"),
        ("Бүгін қосымша мүлдем жұмыс істемейді", "kk"),
        ("Опять всё сломалось, сколько можно", "ru"),
        ("Love my John Deere", "en"),
        ("Acme is brokn", "en"),
    ],
)
def test_language(shipped_classifier, text, lang):
    assert shipped_classifier.score([text])[0].lang == lang


@pytest.mark.parametrize(
    "text",
    [
        "The train leaves from platform two at nine",
        "Поезд отправляется со второго пути в девять часов",
        "Пойыз екінші жолдан сағат тоғызда жүреді",
        "El tren sale del andén dos a las nueve",
        "O trem parte da plataforma dois às nove",
        "Der Zug fährt um neun von Gleis zwei ab",
        "Le train part du quai deux à neuf heures",
        "Il treno parte dal binario due alle nove",
        "يغادر القطار من الرصيف الثاني في الساعة التاسعة",
        "Потяг відправляється з другої колії о дев'ятій",
        "Kereta berangkat dari peron dua pada pukul sembilan",
        "train nau baje platform do se chalti hai",
        "ट्रेन नौ बजे प्लेटफ़ॉर्म दो से चलती है",
        "電車は九時に二番線から出発します",
        "火车九点从二号站台出发",
        "De trein vertrekt om negen uur van spoor twee",
    ],
)
def test_plain_facts_are_neutral(shipped_classifier, text):
    assert shipped_classifier.score([text])[0].label == "neutral"


@pytest.mark.parametrize(
    ("text", "lang"),
    [
        ("ეს სერვისი საშინელია", "ka"),
        ("Ta usługa jest okropna 😡", "pl"),
        ("Η εξυπηρέτηση είναι απαίσια", "el"),
        ("አገልግሎቱ በጣም መጥፎ ነው 😡", "und"),
        ("@someone 12345 https://example.org/a", "und"),
        ("", "und"),
        (None, "und"),
    ],
)
def test_what_the_model_was_not_measured_on_is_unscored(shipped_classifier, text, lang):
    assert shipped_classifier.score([text]) == [Verdict(lang, None, None, None)]
    assert shipped_classifier.explain([text]) == [[]]


@pytest.mark.parametrize(
    "typed",
    [
        "@ann@example.love this is awful",
        "@ann.bsky.social this is awful",
        "@example.com this is awful",
        "@ann this is aw\u00adful",
        "@ann this is awful\ud83d",
        *(f"@ann this is a{mark}wf{mark}ul" for mark in "\u200b\u200c\u200d\u200e\ufeff\u034f"),
        "@ann ᴛʜɪꜱ ɪꜱ ᴀᴡꜰᴜʟ",
    ],
)
def test_a_handles_server_and_what_does_not_show_change_nothing(shipped_classifier, typed):
    assert shipped_classifier.score([typed]) == shipped_classifier.score(["@ann this is awful"])


def test_a_name_does_not_set_the_score(shipped_classifier):
    names = ["Muslim", "Christian", "Mexican", "Russian", "Trump", "Obama", "Comcast", "Disney"]
    assert (
        len(
            {
                verdict.score
                for verdict in shipped_classifier.score(f"We met the {name} team" for name in names)
            }
        )
        == 1
    )


@pytest.mark.parametrize(("before", "after"), [(25, 0), (12, 12), (0, 25)])
def test_a_long_comment_is_judged_on_all_of_it(shipped_classifier, before, after):
    plain = "The parcel was sent on Monday and then went to the depot. "
    angry, glad = shipped_classifier.score(
        plain * before + opinion + plain * after
        for opinion in ("Awful, I hate it. ", "Wonderful, I love it. ")
    )
    assert (angry.label, glad.label) == ("negative", "positive")


def test_words_past_the_limit_are_ignored(shipped_classifier):
    at_limit, beyond = shipped_classifier.score(["fine " * 512, "fine " * 512 + "horrible " * 70_000])
    assert at_limit == beyond


@pytest.mark.parametrize("size", [1, 2, 7, 256])
def test_answers_are_bit_identical_in_any_batch(shipped_classifier, size):
    texts = pl.Series(["slow app", *made_up_posts(300)])
    fresh = Classifier(device="cpu")
    backwards = pl.concat(
        fresh.score_texts(texts.reverse().slice(at, size)) for at in range(0, len(texts), size)
    )
    assert backwards.reverse().equals(shipped_classifier.score_texts(texts))


def test_threads_share_a_classifier(shipped_classifier):
    batches = [pl.Series(made_up_posts(60, seed)) for seed in range(16)]

    def both_ways(texts):
        return shipped_classifier.score_words(split_words(texts)), shipped_classifier.score_texts(texts)

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(both_ways, batches))
    for texts, (from_words, from_texts) in zip(batches, answers, strict=True):
        assert from_words.equals(from_texts)
        assert from_words.equals(shipped_classifier.score_texts(texts))


@pytest.mark.parametrize("texts", [[], [""], ["good", "ეს"]])
def test_the_frame_always_has_the_same_columns(shipped_classifier, texts):
    frame = shipped_classifier.score_texts(pl.Series(texts, dtype=pl.String))
    assert len(frame) == len(texts)
    assert frame.schema == {"lang": pl.String, "label": pl.Enum(LABELS)} | dict.fromkeys(
        ("score", *LABELS), pl.Float32
    )


def test_one_string_is_not_taken_for_a_list_of_letters(shipped_classifier):
    with pytest.raises(TypeError, match="list of texts"):
        shipped_classifier.score("good")


def test_the_word_that_decides_has_the_largest_share(shipped_classifier):
    [shares] = shipped_classifier.explain(["😀 no, the Delivery was AWFUL again"])
    assert min(shares, key=lambda each: each.share).word == "AWFUL"
    assert max(shares, key=lambda each: each.share).word == "😀"


@settings(max_examples=60, deadline=None)
@given(st.lists(st.text(max_size=12) | st.sampled_from(WORDS), max_size=8).map(" ".join))
def test_any_text_gets_a_consistent_answer(shipped_classifier, text):
    verdict, neighbour = shipped_classifier.score([text, "I love it"])
    [shares] = shipped_classifier.explain([text])
    assert neighbour.label == "positive"
    assert all(text[each.start : each.end] == each.word for each in shares)
    assert sum(each.share for each in shares) == pytest.approx(verdict.score or 0, abs=1e-4)
    if verdict.label:
        assert sum(verdict.probabilities.values()) == pytest.approx(1)
        assert verdict.label == max(verdict.probabilities, key=verdict.probabilities.get)
