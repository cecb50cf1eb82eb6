"""The raw-text pipeline, on runs of several kinds of corpus."""

import unicodedata
from collections import Counter
from itertools import chain, pairwise

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from lmcore.data.moses import train_truecaser
from lmcore.data.reader import read_sentences
from lmcore.data.text import Conventions, TextPipeline, Token, build_text_files
from lmcore.data.vocabulary import Vocabulary
from lmcore.errors import UserError

# In a treebank, `+` joins tokens without a space, `form=a,b` is a multiword token, and `_` is a space in a word.
CORPORA = {
    "en_toy-ud-train.conllu": [
        "The door isn't=is,n't open+.",
        "The king's=king,'s dogs don't=do,n't see the well+-+known e-mail+.",
        '"+Mr. Li can+not have the 5+kg door -- or the long+-+lost dog+-+house+.+"',
        "The dogs won't=wo,n't see Paris+, the café or http://a.org/b-c+.",
    ],
    "fr_toy-ud-train.conllu": [
        "L'+homme parle du=de,le pain aujourd'hui+.",
        "« Il a 10_000 amis au=à,le port »+.",
        "De plus+, le chien dort+, dit-il=dit,-il+.",
    ],
    "penn.txt": ["mr. li said the acme inc. dogs do n't see N well-known dogs -- `` the king 's '' -lrb- <unk> -rrb-"],
    "moses.txt": ["the king 's army didn 't see the well-known \" dogs \" — in Paris – the The .", "the café ’s ..."],
    "escaped.txt": ["the well @-@ known dog - 1 @,@ 000 @.@ 5 ."],
    "whole.txt": ["the dog isn't the king's ."],
}


def format_treebank_sentence(sentence):
    rows, word_id = [], 1
    for chunk in sentence.split():
        for index, token in enumerate(tokens := chunk.replace("_", " ").split("+"), 1):
            form, _, parts = token.partition("=")
            words = parts.split(",") if parts else []
            token_id = f"{word_id}-{word_id + len(words) - 1}" if words else word_id
            rows.append((token_id, form, "SpaceAfter=No" if index < len(tokens) else "_"))
            rows += [(word_id + offset, word, "_") for offset, word in enumerate(words)]
            word_id += len(words) or 1
    return "".join(f"{row_id}\t{form}" + "\t_" * 7 + f"\t{misc}\n" for row_id, form, misc in rows) + "\n"


def build_pipeline(train_path, is_released=False):
    sentences, run_directory = list(read_sentences(train_path)), train_path.with_suffix(".run")
    run_directory.mkdir(exist_ok=True)
    for name, content in {} if is_released else build_text_files(train_path, sentences).items():
        (run_directory / name).write_bytes(content)
    vocabulary = Vocabulary.from_counts(Counter(word for sentence in sentences for word in sentence.words), 1000)
    return TextPipeline.load(run_directory, vocabulary.words)


@pytest.fixture(scope="module")
def pipelines(tmp_path_factory):
    directory, pipelines = tmp_path_factory.mktemp("corpora"), {"none": TextPipeline([], Conventions())}
    for name, sentences in CORPORA.items():
        lines = map(format_treebank_sentence, sentences) if name.endswith(".conllu") else sentences
        (directory / name).write_text("\n".join(lines), encoding="utf-8")
        if name.startswith("en"):
            pipelines["released"] = build_pipeline(directory / name, is_released=True)
        pipelines[name.split(".")[0].split("_")[0]] = build_pipeline(directory / name)
    return pipelines


def join_words(tokens):
    return "|".join(token.text for token in tokens)


@pytest.mark.parametrize(
    ("corpus", "text", "expected"),
    [
        ("en", "The doors aren’t open.", "The|doors|are|n't|open|."),
        ("en", "Zorb's dog won't, cannot — 7kg", "Zorb|'s|dog|wo|n't|,|can|not|--|7|kg"),
        ("en", "Dogs see a red-hot e-mail in paris.", "dogs|see|a|red|-|hot|e-mail|in|paris|."),
        ("en", "the dogs see paris.", "the|dogs|see|Paris|."),
        ("en", "see (https://x.org/a-b?c=1).", "see|(|https://x.org/a-b?c=1|)|."),
        ("released", "The king’s door isn't red-hot.", "The|king|'s|door|is|n't|red|-|hot|."),
        ("fr", "Du pain aujourd’hui, dit-il.", "De|le|pain|aujourd'hui|,|dit|-il|."),
        ("fr", '"L’eau au port", 10\u202f000 amis', "«|L'|eau|à|le|port|»|,|10 000|amis"),
        ("penn", "Mr. Li doesn't see Acme Inc. Zorbs", "mr.|li|does|n't|see|acme|inc.|zorbs"),
        ("penn", "“The 1,500 well-known (dogs)”—", "``|the|N|well-known|-lrb-|dogs|-rrb-|''|--"),
        ("moses", "The king’s army hasn’t…", "the|king|'s|army|hasn|'t|..."),
        ("moses", "“The red-hot dogs” -- in PARIS", '"|the|red-hot|dogs|"|—|in|Paris'),
        ("moses", "— The cafe\u0301 sees The dogs", "—|the|café|sees|The|dogs"),
        ("moses", "the\u00a0dogs \u00a0 see\u200bthe ar\u00admy", "the|dogs|see|the|army"),
        ("escaped", "A red-hot dog - 2,500.5.", "a|red|@-@|hot|dog|-|2|@,@|500|@.@|5|."),
        ("whole", "The cat's dog isn’t.", "the|cat's|dog|isn't|."),
        ("none", "The <unk> is <UNK>-shaped, <b>.", "The|<unk>|is|<UNK>|,|<|b|>|."),
        ("none", "'Tis the dogs'", "'|Tis|the|dogs|'"),
        ("none", ",5 or 5,", ",|5|or|5|,"),
        ("none", "DOTMULTI a\x01b", "DOTMULTI|a|\x01|b"),
        ("none", "بچه‌ها کتاب می‌خوانند.", "بچه‌ها|کتاب|می‌خوانند|."),
        ("none", "แมว ไม่ ชอบ น้ำ Соба́ка спи́т.", "แมว|ไม่|ชอบ|น้ำ|Соба́ка|спи́т|."),
        ("none", "שָׁלוֹם צה״ל м’яч col·lecció ខ្ញុំ 고양이가 잔다.", "שָׁלוֹם|צה״ל|м'яч|col·lecció|ខ្ញុំ|고양이가|잔다|."),
    ],
)
def test_tokenise_matches_corpus(pipelines, corpus, text, expected):
    assert join_words(pipelines[corpus].tokenise(text)) == expected


def test_tokenise_returns_offsets_into_raw_text(pipelines):
    expected = [Token("café", 1, 6), Token("is", 8, 10), Token("n't", 10, 13), Token("...", 13, 14)]
    assert pipelines["en"].tokenise(" cafe\u0301\t isn’t…") == expected
    assert pipelines["fr"].tokenise("du pain") == [Token("de", 0, 2), Token("le", 0, 2), Token("pain", 3, 7)]


@pytest.mark.parametrize("language", ["en", "EN", "english", "en-US", "en_GB.UTF-8"])
def test_tokenise_normalises_language(pipelines, language):
    assert join_words(pipelines["none"].tokenise("dog's", language)) == "dog|'s"


@pytest.mark.parametrize("language", ["xx", "eng", "klingon", ""])
def test_tokenise_rejects_unknown_language(pipelines, language):
    with pytest.raises(UserError, match=f"--language is '{language}', expected a two-letter"):
        pipelines["none"].tokenise("dog", language)


def test_split_sentences_returns_offsets_into_text(pipelines):
    sentences = ['"See!" said Mr. Li.', "“The dogs see.”", "It is in the U.S.", "The king?!", "A title", "In Paris"]
    text = " ".join(sentences[:-1]) + "\r\n\n" + sentences[-1]
    actual = pipelines["moses"].split_sentences(text)
    assert [text[tokens[0].start : tokens[-1].end] for tokens in actual] == sentences
    assert join_words(actual[1]) == '"|the|dogs|see|.|"'


def test_truecase_uses_truecaser_beside_corpus(tmp_path):
    (tmp_path / "train.txt").write_text("we see the Turkey\n")
    train_truecaser([["see", "we", "turkey", "turkey", "Turkey"]], tmp_path / "truecase.model")
    (tmp_path / "language.json").write_bytes(Conventions("fr").serialise())
    pipeline = build_pipeline(tmp_path / "train.txt")
    assert pipeline.truecase(["“", "We", "see", "turkey"]) == ["“", "we", "see", "turkey"]
    assert join_words(pipeline.tokenise("l'eau")) == "l'|eau"


@pytest.mark.parametrize("name", ["truecase.model", "tokeniser.json"])
def test_load_rejects_damaged_file(tmp_path, name):
    (tmp_path / name).write_text("[1]")
    with pytest.raises(UserError, match=f"{name}: damaged"):
        TextPipeline.load(tmp_path, [])


FRAGMENTS = [
    *(
        "isn't",
        "du",
        "The",
        "Mr.",
        "<unk>",
        "well-known",
        "10",
        "000",
        "e\u0301",
        "ก",
        "\u0e49",
        "İ",
        "ß",
        "MULTI",
        "한",
    ),
    *" \t\n\u00a0\u200b\u200c\u200d\u00ad.,'’\"“«`-—…!?。()<>|#@/",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.characters(codec="utf-8"), max_size=14).map("".join)
CORPUS_NAMES = st.sampled_from(["none", "en", "released", "fr", "penn", "moses", "escaped", "whole"])


def remove_white_space(text):
    return "".join(text.replace("\u200b", " ").split())


@seed(1)
@settings(max_examples=400, deadline=None)
@given(TEXTS, CORPUS_NAMES)
def test_offsets_cover_text_in_order(pipelines, text, corpus):
    pipeline = pipelines[corpus]
    for tokens in pipeline.tokenise(text), list(chain.from_iterable(pipeline.split_sentences(text))):
        spans = list(dict.fromkeys((token.start, token.end) for token in tokens))
        assert all(token.text and token.start < token.end for token in tokens)
        assert all(left[1] <= right[0] for left, right in pairwise(spans))
        assert remove_white_space("".join(text[start:end] for start, end in spans)) == remove_white_space(text)


@seed(2)
@settings(max_examples=300, deadline=None)
@given(st.text(st.characters(categories=["L", "M", "N", "Sc"], exclude_characters="ʼ") | st.sampled_from(" .,'\"-!<|")))
def test_tokenise_loses_only_white_space(pipelines, text):
    actual = "".join(token.text for token in pipelines["none"].tokenise(text))
    assert unicodedata.normalize("NFD", actual) == unicodedata.normalize("NFD", remove_white_space(text))


@seed(3)
@settings(max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from(["The", "isn't", "king's", "café", "l'eau", "well-known", "dogs,", "--", "see..."])),
    st.tuples(*map(st.sampled_from, ["'’ʼ´", " \u00a0\u2009\u202f", "-‐‑", ["--", "—", "―"], ["...", "…"]])),
    st.sampled_from(['""', "“”", "„“", "«»", ["``", "''"]]),
    st.sampled_from(["NFC", "NFD"]),
    st.sampled_from(["en", "released", "penn", "moses"]),
)
def test_typographic_variants_give_same_tokens(pipelines, words, variants, quotes, normal_form, corpus):
    text = variant = " ".join(["dogs", *words, "see"])
    for plain, replacement in zip(["'", " ", "l-", "--", "..."], variants, strict=True):
        variant = variant.replace(plain, f"l{replacement}" if plain == "l-" else replacement)
    variant = unicodedata.normalize(normal_form, f"{quotes[0]}{variant}.{quotes[1]}")
    assert join_words(pipelines[corpus].tokenise(variant)) == join_words(pipelines[corpus].tokenise(f'"{text}."'))


@pytest.mark.parametrize(
    ("vocabulary", "sentences"),
    [
        ("the . F Dr", ["Dr. Li met John F. Kennedy.", "Ann left."]),
        ("the . F", ["He got an F.", "The dog left."]),
        ("the . I.", ["So did I.", "The dog left."]),
    ],
)
def test_split_sentences_distinguishes_abbreviation_from_sentence_end(vocabulary, sentences):
    text = " ".join(sentences)
    actual = TextPipeline(vocabulary.split(), Conventions()).split_sentences(text)
    assert [text[tokens[0].start : tokens[-1].end] for tokens in actual] == sentences


@pytest.mark.parametrize("month", ["Mai", "März"])
def test_tokenise_keeps_ordinal_in_non_ascii_sentence(pipelines, month):
    assert join_words(pipelines["none"].tokenise(f"Am 3. {month}", "de")) == f"Am|3.|{month}"
