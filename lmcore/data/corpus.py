"""Sentences as flat integer arrays."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmcore.arrays import Ints, concatenate_ranges
from lmcore.data.reader import Sentence
from lmcore.data.vocabulary import EOS, UNK, Vocabulary
from lmcore.syntax.trees import is_projective, projectivise_tree


@dataclass(frozen=True)
class Corpus:
    """Concatenated sentences, each followed by `<EOS>`. Arrays of per-token scores use the same layout.

    Attributes:
        tokens: Token ids, shape [tokens].
        starts: The offset of each sentence in `tokens`, then the total length; shape [sentences + 1].
        heads: The one-based head of each token, shape [tokens]; 0 for the root word and `<EOS>`. None without trees.
    """

    tokens: Ints
    starts: Ints
    heads: Ints | None = None

    @classmethod
    def encode(cls, sentences: Iterable[Sentence], vocabulary: Vocabulary) -> Corpus:
        """Encode `sentences` with `vocabulary`, keeping their heads if they have any."""
        return cls._concatenate((vocabulary.encode(sentence.words), sentence.heads) for sentence in sentences)

    @classmethod
    def from_ids(cls, sentences: Iterable[Sequence[int]]) -> Corpus:
        """Build a corpus without trees from the word ids of each sentence, excluding `<EOS>`."""
        return cls._concatenate((ids, None) for ids in sentences)

    @classmethod
    def encode_with_new_vocabulary(
        cls, sentences: Iterable[Sentence], size: int, min_count: int = 1
    ) -> tuple[Corpus, Vocabulary]:
        """Build a vocabulary and encode `sentences` in one pass, without holding their strings in memory.

        `size` and `min_count` are as in `Vocabulary.from_counts`.
        """
        initial_ids: dict[str, int] = {}
        corpus = cls._concatenate(
            ([initial_ids.setdefault(word, len(initial_ids) + 1) for word in sentence.words], sentence.heads)
            for sentence in sentences
        )
        counts = corpus.count_tokens(len(initial_ids) + 1)[1:].tolist()
        vocabulary = Vocabulary.from_counts(dict(zip(initial_ids, counts, strict=True)), size, min_count)
        final_ids = np.array([EOS, *vocabulary.encode(initial_ids)], np.int32)
        return replace(corpus, tokens=final_ids[corpus.tokens]), vocabulary

    @classmethod
    def _concatenate(cls, sentences: Iterable[tuple[Sequence[int], Sequence[int] | None]]) -> Corpus:
        tokens, heads, starts = array("i"), array("h"), array("q", [0])
        for ids, tree in sentences:
            tokens.extend([*ids, EOS])
            starts.append(len(tokens))
            if tree is not None:
                heads.extend([*tree, 0])
        return cls(np.asarray(tokens), np.asarray(starts), np.asarray(heads) if heads else None)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def sizes(self) -> Ints:
        """The token count of each sentence, including `<EOS>`; shape [sentences]."""
        return np.diff(self.starts)

    @cached_property
    def positions(self) -> Ints:
        """The zero-based position of each token in its sentence; shape [tokens]."""
        return concatenate_ranges(np.zeros_like(self.sizes), self.sizes)

    @property
    def head_offsets(self) -> Ints:
        """The signed distance from each token to its head, shape [tokens]; 0 for the root word and `<EOS>`."""
        assert self.heads is not None
        return np.where(self.heads > 0, self.heads - self.positions - 1, 0)

    def count_tokens(self, vocabulary_size: int) -> Ints:
        """Count the occurrences of each token id; shape [vocabulary_size]."""
        return np.bincount(self.tokens, minlength=vocabulary_size)

    @property
    def unknown_count(self) -> int:
        """The number of `<UNK>` tokens."""
        return int(np.count_nonzero(self.tokens == UNK))

    @property
    def totals(self) -> dict[str, int]:
        """The numbers of sentences, tokens and unknown tokens."""
        return {"sentences": len(self), "tokens": len(self.tokens), "unknown": self.unknown_count}

    def get_words(self, index: int) -> Ints:
        """Return the word ids of sentence `index`, excluding `<EOS>`."""
        return self.tokens[self.starts[index] : self.starts[index + 1] - 1]

    def get_heads(self, index: int) -> list[int]:
        """Return the head of each word of sentence `index`. The corpus must have trees."""
        assert self.heads is not None
        return self.heads[self.starts[index] : self.starts[index + 1] - 1].tolist()

    def get_token_rows(self, indices: Ints) -> Ints:
        """Return the indices in `tokens` of all tokens of the sentences at `indices`, concatenated."""
        return concatenate_ranges(self.starts[indices], self.sizes[indices])

    def select_sentences(self, indices: Ints) -> Corpus:
        """Return a corpus of the sentences at `indices`, in that order."""
        rows = self.get_token_rows(indices)
        starts = np.concatenate([[0], np.cumsum(self.sizes[indices])])
        return Corpus(self.tokens[rows], starts, None if self.heads is None else self.heads[rows])

    def projectivise_trees(self) -> tuple[Corpus, int]:
        """Return a copy whose trees are all projective, and the number of trees that had crossing arcs."""
        assert self.heads is not None
        heads = self.heads.copy()
        non_projective = [index for index in range(len(self)) if not is_projective(self.get_heads(index))]
        for index in non_projective:
            heads[self.starts[index] : self.starts[index + 1] - 1] = projectivise_tree(self.get_heads(index))
        return replace(self, heads=heads), len(non_projective)
