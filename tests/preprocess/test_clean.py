import pytest

from lmcore.errors import UserError
from preprocess.clean import RawText, clean_line, split_tokenised_text


@pytest.fixture
def write_raw_text(tmp_path):
    def write(text):
        (tmp_path / "raw").write_bytes(text.encode())
        return RawText(tmp_path / "raw")

    return write


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (" guest @-@ starring in 1 @,@ 000 @.@ 5 films . ", "guest-starring in 1,000.5 films ."),
        (" = = Filmography = = ", "Filmography"),
        ("E = mc", "E = mc"),
        ("in 1932 @,@", "in 1932,"),
        ("The answer is x =", "The answer is x ="),
        ("== is equality , and so is =", "== is equality , and so is ="),
    ],
)
def test_clean_line_removes_only_wikitext_markup(raw, expected):
    assert clean_line(raw) == expected


def test_split_tokenised_text_maps_glued_unknown_to_unknown():
    line = clean_line(" A <unk> @-@ shaped box held 4 @,@ <unk> nails . ")
    assert split_tokenised_text(line) == ["A", "<unk>", "box", "held", "<unk>", "nails", "."]


def test_read_blocks_returns_first_line_numbers(write_raw_text):
    text = write_raw_text("\ufeff = Pealkiri = \r\n \r\n Koer magab \r\n õues . = \r\n")
    assert list(text.read_blocks()) == [(1, "Pealkiri"), (3, "Koer magab\nõues .")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [(" \n = A = \n \n b . \n", True), (" a @-@ b \n", True), ("= A =\nb .\n", False), (" no it was n't \n", False)],
)
def test_is_wikitext_requires_layout_and_markup(write_raw_text, text, expected):
    assert write_raw_text(text).is_wikitext == expected


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Title\nThe army didn't return.\n", ":2: found 'return.'"),
        ("“Well, go!” he said\n", ":1: found '“Well,'"),
        ("कुत्ता सोता है।\n", ":1: found 'है।'"),
        ("هل نام الكلب؟\n", ":1: found 'الكلب؟'"),
    ],
)
def test_check_tokens_rejects_untokenised_text(write_raw_text, text, found):
    with pytest.raises(UserError, match=f"{found}.*--tokenise"):
        write_raw_text(text).check_tokens(tokenise=False)
    write_raw_text(text).check_tokens(tokenise=True)


@pytest.mark.parametrize(
    "text",
    [
        "we use Yahoo!'s site .\n",
        "Mr. Smith met Dr. Jones in the U.S.\n",
        "it bought acme inc.\n" + "no it was n't\n" * 4,
        "it &apos;s &quot; late &quot; .\n",
        "猫 が 庭 で 寝 て いる 。\n",
        "แมว ไม่ ชอบ น้ำ\n",
    ],
)
def test_check_tokens_accepts_tokenised_text(write_raw_text, text):
    write_raw_text(text).check_tokens(tokenise=False)


def test_check_tokens_rejects_text_without_spaces(write_raw_text):
    with pytest.raises(UserError, match=r":1: found '私は本を読んだ'.*segmenter"):
        write_raw_text("私は本を読んだ。\n").check_tokens(tokenise=True)
