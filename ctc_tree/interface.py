"""The Python API of a trained CTC model, which `ctc_tree.load` returns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np

from ctc_tree import DEFAULT_SAMPLE_COUNT
from ctc_tree.binary_tree import infer_heads
from ctc_tree.ctc import collapse_path, compute_alignment
from ctc_tree.data import MAX_BATCH_SENTENCES, compute_fit_mask, describe_limits, iterate_batches
from ctc_tree.likelihood import compute_latent_means, score_corpus
from ctc_tree.model import MODEL_NAME, Autoencoder
from ctc_tree.settings import CTCSettings
from lmcore.arrays import Floats
from lmcore.data.corpus import Corpus
from lmcore.data.reader import Text
from lmcore.data.vocabulary import join_words
from lmcore.engine import constant, value
from lmcore.errors import UserError
from lmcore.randomness import create_rng
from lmcore.run_directory import BEST_WEIGHTS_FILE
from lmcore.runtime.progress import Progress
from lmcore.syntax.rendering import render_binary_tree, render_dependencies
from lmcore.trained_model import TrainedModel, Words


@dataclass(frozen=True)
class DecodedSentence:
    """A sentence with the structure that the decoder assigned to it.

    Attributes:
        words: The tokens.
        heads: The 1-based head of each word, or 0 for the root, as in CoNLL-U. None for the flat decoder.
        slots: The word in each slot, or None for the blank. None for the dependency decoder, which has no slots.
    """

    words: list[str]
    heads: list[int] | None
    slots: list[str | None] | None

    def __str__(self) -> str:
        return join_words(self.words)

    def draw(self) -> str:
        """Render the binary tree, or the given dependency tree, as text. Raise `UserError` for the flat decoder."""
        if self.heads is None:
            raise UserError("a model with --decoder flat builds no trees; expected --decoder tree or dependency")
        return render_dependencies(self.words, self.heads) if self.slots is None else render_binary_tree(self.slots)


class CTCModel(TrainedModel):
    """A CTC model with the best weights in `run_directory`. `seed` determines all sampling.

    Methods that take sentences return None for each sentence that does not fit the decoder. A model with
    `--decoder dependency` requires `lmcore.data.reader.Sentence` objects with heads. A method raises `UserError` if
    the model's objective or decoder does not support it.
    """

    def __init__(self, run_directory: Path | str, seed: int = 1) -> None:
        super().__init__(run_directory, seed)
        self.settings = self.run.read_settings(MODEL_NAME, CTCSettings)
        self.network = Autoencoder(self.settings, len(self.vocabulary))
        self.run.load_arrays(BEST_WEIGHTS_FILE, self.network.parameters.get_arrays())

    def score(self, sentences: Iterable[Text], samples: int = DEFAULT_SAMPLE_COUNT) -> list[float | None]:
        """Return the importance-weighted lower bound on each log p(sentence), from `samples` posterior samples.

        With `--decoder dependency`, the bound is on log p(words | tree).
        """
        self._require_setting("objective", ["vae", "aae"], "has no Gaussian posterior, so no likelihood bound")
        self._warn_of_unknown_words(inputs := list(self.convert_input(sentences)))
        corpus = self.build_corpus(inputs)
        bounds = np.full(len(corpus), None)
        if len(kept := np.flatnonzero(compute_fit_mask(corpus, self.settings))):
            bounds[kept] = score_corpus(self.network, corpus.select_sentences(kept), self.seed, samples).bound.tolist()
        return bounds.tolist()

    def sample(
        self, count: int = 1, best_words: bool = False, trees: Iterable[Text] | None = None
    ) -> list[DecodedSentence]:
        """Sample latent vectors from the prior and decode them. Each call continues the sequence of samples.

        Args:
            count: The number of sentences.
            best_words: Whether to take each slot's most probable word instead of sampling one.
            trees: For `--decoder dependency` only, the trees to generate words for. They are used in order, and
                repeated if there are fewer than `count`.
        """
        self._require_setting("objective", ["vae", "aae", "aae-noise"], "has no prior to sample from")
        if trees is None:
            self._require_setting("decoder", ["tree", "flat"], "cannot generate without --trees")
        else:
            self._require_setting("decoder", ["dependency"], "takes no --trees")
        corpus, outputs = None if trees is None else self.build_corpus(trees), []
        if corpus is not None and not len(corpus):
            raise UserError("--trees contains no trees; expected at least one")
        first_index = self._reserve_sample_indices(count).start
        with Progress("sampling", count, "sentences") as progress:
            for indices in batched(range(count), MAX_BATCH_SENTENCES, strict=False):
                batch = None if corpus is None else corpus.select_sentences(np.array(indices) % len(corpus))
                latents, uniforms = [], []
                for row, index in enumerate(indices):
                    rng = create_rng(self.seed, "prior", first_index + index)
                    slot_count = self.settings.slot_count if batch is None else batch.sizes[row] - 1
                    latent_count = 1 if batch is None else slot_count
                    latents.append(rng.standard_normal((latent_count, self.settings.latent), np.float32))
                    uniforms.append(rng.random((slot_count, 2)))
                outputs += self._decode_latents(np.vstack(latents), batch, None if best_words else np.vstack(uniforms))
                progress.advance(len(indices))
        return outputs

    def reconstruct(self, sentences: Iterable[Text]) -> list[DecodedSentence | None]:
        """Encode each sentence, and decode its latent mean by taking each slot's most probable word."""
        corpus = self.build_corpus(sentences)
        outputs: dict[int, DecodedSentence] = {}
        for indices, batch, latents in self._encode_batches(corpus):
            outputs.update(zip(indices, self._decode_latents(latents, batch), strict=True))
        return [outputs.get(index) for index in range(len(corpus))]

    def interpolate(self, first: Text, last: Text, steps: int = 7) -> list[DecodedSentence]:
        """Decode `steps` evenly spaced points from the latent mean of `first` to that of `last`, both included.

        Each slot takes its most probable word. Raise `UserError` if either sentence does not fit the decoder.
        """
        self._require_setting("decoder", ["tree", "flat"], "has one latent vector per word, so it cannot interpolate")
        corpus = self.build_corpus([first, last])
        if not compute_fit_mask(corpus, self.settings).all():
            raise UserError(f"both sentences must be non-empty and fit {describe_limits(self.settings)}")
        start, end = compute_latent_means(self.network, corpus, self.seed)
        batches = batched(np.linspace(start, end, steps, dtype=np.float32), MAX_BATCH_SENTENCES, strict=False)
        return [output for latents in batches for output in self._decode_latents(np.array(latents))]

    def parse(self, sentences: Iterable[Text]) -> list[DecodedSentence | None]:
        """Infer each sentence's tree from its Viterbi alignment to the decoder's nodes, given its latent mean."""
        self._require_setting("decoder", ["tree"], "infers no trees")
        inputs = list(self.convert_input(sentences))
        outputs: dict[int, DecodedSentence] = {}
        for indices, batch, latents in self._encode_batches(self.build_corpus(inputs)):
            alignments = self.network.find_best_alignments(self.network.decode_latents(constant(latents)), batch)
            for index, alignment in zip(indices, alignments.tolist(), strict=True):
                outputs[index] = self._build_output(inputs[index].words, alignment)
        return [outputs.get(index) for index in range(len(inputs))]

    def build_corpus(self, sentences: Iterable[Text]) -> Corpus:
        """Convert `sentences` to token ids. Their heads are kept only for `--decoder dependency`."""
        inputs = list(self.convert_input(sentences))
        if any(sentence.heads is None for sentence in inputs):
            self._require_setting("decoder", ["tree", "flat"], "requires sentences with heads")
        if self.settings.is_supervised:
            return Corpus.encode(inputs, self.vocabulary)
        return Corpus.from_ids(self.vocabulary.encode(sentence.words) for sentence in inputs)

    def _encode_batches(self, corpus: Corpus) -> Iterator[tuple[list[int], Corpus, Floats]]:
        """Yield the sentences that fit the decoder in batches, as (indices into `corpus`, sentences, latent means)."""
        kept = np.flatnonzero(compute_fit_mask(corpus, self.settings))
        for indices, batch in iterate_batches(corpus.select_sentences(kept)):
            yield kept[indices].tolist(), batch, compute_latent_means(self.network, batch, self.seed)

    def _decode_latents(
        self, latents: Floats, trees: Corpus | None = None, uniforms: Floats | None = None
    ) -> list[DecodedSentence]:
        """Sample each slot's word with `uniforms`, shape [slots, 2], or take the most probable if that is None."""
        emission, decode_ids = self.network.emission, self.vocabulary.decode
        self.network.parameters.new_graph()
        vectors = value(self.network.decode_latents(constant(latents), trees)).reshape(-1, self.settings.wemb)
        ids = emission.find_best_words(vectors) if uniforms is None else emission.sample_words(vectors, uniforms)
        if self.settings.is_supervised:
            assert trees is not None
            sentences = enumerate(np.split(ids, np.cumsum(trees.sizes - 1)[:-1]))
            return [DecodedSentence(decode_ids(words.tolist()), trees.get_heads(i), None) for i, words in sentences]
        paths = ids.reshape(len(latents), -1)
        return [self._build_output(decode_ids(collapse_path(path)), compute_alignment(path).tolist()) for path in paths]

    def _build_output(self, words: list[str], alignment: Sequence[int]) -> DecodedSentence:
        heads = infer_heads(alignment) if self.settings.decoder == "tree" else None
        return DecodedSentence(Words(words), heads, [words[index - 1] if index else None for index in alignment])

    def _require_setting(self, name: str, expected: list[str], reason: str) -> None:
        if (found := getattr(self.settings, name)) not in expected:
            alternatives = f"only --{name} {' or '.join(expected)} supports this call"
            raise UserError(f"{self.run.path}: a model with --{name} {found} {reason}; {alternatives}")
