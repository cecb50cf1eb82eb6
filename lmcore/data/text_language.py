"""Language codes."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from lmcore.data.treebank import find_source_name
from lmcore.errors import UserError

DEFAULT_LANGUAGE, OTHER_LANGUAGE = "en", "und"

_ISO_639_1 = """
aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de dv dz ee el en eo es et
eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id ie ig ii ik io is it iu ja jv ka kg ki kj kk
kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn no nr nv ny
oc oj om or os pa pi pl ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw ta te tg th ti tk
tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu
"""


@cache
def normalise_language(name: str) -> str:
    """Return the code of a language given as `en`, `EN`, `en-US` or `english`; raise `UserError` if it is unknown."""
    code = re.split("[-_]", name.lower())[0]
    if code in (*_ISO_639_1.split(), OTHER_LANGUAGE):
        return code
    from sacremoses.corpus import NonbreakingPrefixes  # slow to import

    if code := NonbreakingPrefixes().available_langs.get(code):
        return str(code)
    expected = f"a two-letter ISO 639-1 code such as en, or {OTHER_LANGUAGE} for a language that has none"
    raise UserError(f"--language is {name!r}, expected {expected}")


def infer_language(treebank_file: Path) -> str | None:
    """Return the language in the name of a UD file, such as `fr_gsd-ud-train.conllu`; None for any other name."""
    if not (match := re.match(r"([a-z]{2,3})_\w+-ud-", find_source_name(treebank_file))):
        return None
    with suppress(UserError):
        return normalise_language(match[1])
    return OTHER_LANGUAGE
