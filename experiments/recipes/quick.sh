# Small versions of the baseline and both TLMs, on WikiText-2.
#   --corpus DIR   skip preprocessing: copy another OUT/corpus, or use the published trees with `published`

wikitext
run baseline baseline --preset small
run tlm-mlp tlm --preset small
train tlm-lstm tlm --preset small --generator lstm
evaluate tlm-lstm tlm "${FEWER_PARTICLES[@]}"
generate tlm-lstm tlm
report
