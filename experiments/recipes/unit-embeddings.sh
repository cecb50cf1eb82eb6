# The effect of embedding initialisation: three runs of `thesis` with --unit-embeddings, each of a few hours.
#   --epochs N     the maximum number of epochs (default: 2); rerunning with a larger N resumes training
#   --corpus DIR   skip preprocessing: copy another OUT/corpus, or use the published trees with `published`

option --epochs EPOCHS 2
wikitext
settings=(--unit-embeddings --patience 1 --epochs "$EPOCHS")
run tlm-mlp tlm "${settings[@]}"
run baseline-as-released baseline --as-released "${settings[@]}"
run baseline baseline "${settings[@]}"
report
