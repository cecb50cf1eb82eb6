"""Tokenisation rules that are learned from a treebank's multiword tokens and `SpaceAfter=No`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import regex

from lmcore.data.reader import Sentence
from lmcore.data.text_typography import convert_to_lower_case, fold_word

type SurfaceToken = tuple[str, ...]  # the form in the text, followed by the words if it is a multiword token
type Chunk = tuple[tuple[SurfaceToken, ...], bool]  # the tokens between two spaces, and whether they end a sentence

_ATOM = regex.compile(r"[\p{L}\p{M}\u200c\u200d]+|\p{N}+")
_MIN_GAINS = (1, 2, 2, 1)  # by context, general to specific: the number of errors that a rule must correct


@dataclass(frozen=True)
class TreebankRules:
    """How a treebank splits its text.

    A *junction* is the punctuation, possibly empty, between two runs of letters or digits, or at the edge of one.

    Attributes:
        multiword_tokens: The words of each folded, lower-case form that the treebank usually splits.
        junctions: A decision list. It maps a junction's context to the offsets in the junction that end a token.
    """

    multiword_tokens: dict[str, list[str]] = field(default_factory=dict)
    junctions: dict[str, list[int]] = field(default_factory=dict)

    def apply_junction_rules(self, chunk: str, is_final: bool, boundaries: set[int]) -> None:
        """Replace the `boundaries` of the folded `chunk` at each junction for which there is a rule."""
        for start, end, contexts in _find_junctions(chunk, is_final) if self.junctions else ():
            if (offsets := _look_up(self.junctions, contexts)) is not None:
                boundaries.difference_update(range(start, end + 1))
                boundaries.update(start + offset for offset in offsets)


def extract_chunks(sentence: Sentence) -> Iterator[Chunk]:
    """Yield the space-separated chunks of the text of a CoNLL-U `sentence`."""
    tokens, word_count, next_id = list[SurfaceToken](), len(sentence.words), 1
    for cells in (line.split("\t") for line in sentence.lines if not line.startswith("#")):
        first, _, last = cells[0].partition("-")
        if first != str(next_id):  # an empty node, or a word of a multiword token
            continue
        last_id = int(last or first)
        words = sentence.words[next_id - 1 : last_id]
        tokens.append((cells[1], *words) if last else (*words,))
        next_id = last_id + 1
        if "SpaceAfter=No" not in cells[-1] or next_id > word_count:
            yield tuple(tokens), next_id > word_count
            tokens = []


def learn_rules(chunk_counts: Mapping[Chunk, int]) -> TreebankRules:
    """Learn the rules from the frequency of each result of `extract_chunks`."""
    analyses = defaultdict[str, Counter[tuple[str, ...]]](Counter)
    examples = Counter[tuple[tuple[str, ...], tuple[int, ...]]]()
    for (tokens, is_final), count in chunk_counts.items():
        folded = [tuple(map(fold_word, token)) for token in tokens]
        for form, *words in _join_cased_tokens(folded):
            analyses[convert_to_lower_case(form)][tuple(map(convert_to_lower_case, words))] += count
        pieces = [piece for form, *words in folded for piece in (words if "".join(words) == form else [form])]
        chunk = "".join(pieces)
        boundaries = set(accumulate(map(len, pieces[:-1])))
        for start, end, contexts in _find_junctions(chunk, is_final):
            examples[contexts, tuple(index - start for index in range(start, end + 1) if index in boundaries)] += count
    usual_analyses = {form: counts.most_common(1)[0][0] for form, counts in analyses.items()}
    multiword_tokens = {form: list(words) for form, words in usual_analyses.items() if len(words) > 1 and all(words)}
    has_spacing = any(len(tokens) > 1 for tokens, _ in chunk_counts)
    return TreebankRules(multiword_tokens, _learn_decision_list(examples) if has_spacing else {})


def _join_cased_tokens(tokens: list[SurfaceToken]) -> list[SurfaceToken]:
    """Make one multiword token of tokens that meet between two cased letters, as `can` and `not` do."""
    joined = tokens[:1]
    for left, right in pairwise(tokens):
        if all(letter.lower() != letter.upper() for letter in (left[0][-1:], right[0][:1])):
            form, *words = joined.pop()
            joined.append((form + right[0], *(words or [form]), *(right[1:] or right)))
        else:
            joined.append(right)
    return joined


def _find_junctions(chunk: str, is_final: bool) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """Yield the span of each junction in `chunk`, and its contexts from general to specific."""
    left, start = "", 0
    for match in (*_ATOM.finditer(chunk), None):
        right, end = (match[0], match.start()) if match else ("", len(chunk))
        marks = chunk[start:end]
        if marks or (left and right):
            left_class, right_class = ("<digits>" if a[:1].isnumeric() else a and "<letters>" for a in (left, right))
            left = left if marks.startswith(".") else left.lower()  # `No.` is an abbreviation, and `no.` is not
            right, right_class = ("<end>", "<end>") if is_final and not right else (right.lower(), right_class)
            sides = (left_class, right_class), (left_class, right), (left, right_class), (left, right)
            yield start, end, tuple(f"{before} {marks} {after}" for before, after in sides)
        if match:
            left, start = match[0], match.end()


def _look_up(rules: Mapping[str, list[int]], contexts: tuple[str, ...]) -> list[int] | None:
    return next((rules[context] for context in reversed(contexts) if context in rules), None)


def _learn_decision_list(examples: Mapping[tuple[tuple[str, ...], tuple[int, ...]], int]) -> dict[str, list[int]]:
    """Return the rules that correct the more general ones, from the count of each (contexts, offsets) example."""
    rules: dict[str, list[int]] = {}
    for level, min_gain in enumerate(_MIN_GAINS):
        votes, correct_counts = defaultdict[str, Counter[tuple[int, ...]]](Counter), Counter[str]()
        for (contexts, offsets), count in examples.items():
            votes[contexts[level]][offsets] += count
            correct_counts[contexts[level]] += count * (_look_up(rules, contexts) == list(offsets))
        for context, counts in votes.items():
            offsets, count = counts.most_common(1)[0]
            # That `Mr.` is one token is no evidence that every word keeps a mark at its edge.
            is_overgeneral = not offsets and context.startswith("<letters> ") and context.endswith((" ", "<end>"))
            if count - correct_counts[context] >= min_gain and not is_overgeneral:
                rules[context] = list(offsets)
    return rules
