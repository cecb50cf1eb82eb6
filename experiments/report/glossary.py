"""Definitions of the terms that the sections on the baseline and the TLM use."""

from experiments.report.results import Results

DEFINITIONS = """\
- **The thesis** is Rätsep (2019), *Generative Dependency Language Modeling Using Recurrent Neural \
Networks*.{references}
- The **baseline** is a left-to-right long short-term memory (LSTM) language model.
- The **transition-based language model (TLM)** parses a sentence as it generates it. Its generator, a multilayer \
perceptron (`mlp`) or an LSTM (`lstm`), predicts each word from the parser's stack. A **derivation** is one sequence \
of parser actions. An `as-released` run follows the thesis's code where that differs from its text.
- **Perplexity (PP)** is the exponential of the mean negative log probability per token. Lower is better. It counts \
one end-of-sentence token, `<EOS>`, per sentence. **dev** is the development set.
- **Unlabelled attachment score (UAS)** is the percentage of words that are given the correct head.
- **% unknown** is the percentage of scored tokens that are outside the vocabulary, and **left out** counts the \
sentences that were not scored. Both lower a perplexity, so only runs with the same vocabulary and sentences share a \
table."""


def build_blocks(results: Results) -> list[str]:
    """Return the definitions, unless the report covers only the CTC models, whose section has its own."""
    if not (results.language_model_runs or results.corpus_statistics):
        return []
    references = " Table and section numbers in the headings refer to it." * results.is_wikitext
    return ["## Terms", DEFINITIONS.format(references=references)]
