"""The mapping between words and token ids."""

from collections.abc import Iterable, Mapping, Sequence

EOS, UNK = 0, 1
FIRST_WORD_ID = 2
UNKNOWN_SPELLINGS = ("<UNK>", "<unk>")  # this project's and the Penn Treebank's


def join_words(words: Iterable[str]) -> str:
    """Return `words` as a line of tokens. A space inside a word becomes a no-break space, which `encode` reads back."""
    return " ".join(word.replace(" ", "\N{NO-BREAK SPACE}") for word in words)


class Vocabulary:
    """Assigns ids to `<EOS>`, `<UNK>`, then `words`, most frequent first. The string "<EOS>" is an ordinary word."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        ids = {word: index for index, word in enumerate(self.words, FIRST_WORD_ID)}
        self._ids = {join_words([word]): index for word, index in ids.items() if " " in word} | ids
        self._tokens = ["<EOS>", UNKNOWN_SPELLINGS[0], *self.words]

    @classmethod
    def from_counts(cls, counts: Mapping[str, int], size: int, min_count: int = 1) -> Vocabulary:
        """Build a vocabulary of the most frequent words.

        Args:
            counts: The frequency of each word. Ties are broken in favour of the earlier key.
            size: The maximum number of entries, including `<EOS>` but excluding `<UNK>`.
            min_count: The minimum frequency of an included word.
        """
        words = [word for word, count in counts.items() if count >= min_count and word not in UNKNOWN_SPELLINGS]
        return cls(sorted(words, key=lambda word: -counts[word])[: size - 1])

    def __len__(self) -> int:
        return len(self._tokens)

    def encode(self, words: Iterable[str]) -> list[int]:
        """Return the id of each word; `UNK` for a word outside the vocabulary."""
        return [self._ids.get(word, UNK) for word in words]

    def decode(self, ids: Iterable[int]) -> list[str]:
        """Return the token string of each id."""
        return [self._tokens[index] for index in ids]
