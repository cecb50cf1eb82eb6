# The thesis's Tables 3, 5 and 6 at its own sizes. Each run takes many hours on one core.
#   --patience N   stop a run after this many epochs without improvement (default: 2, as in the thesis)
#   --epochs N     the maximum number of epochs (default: 10, as in the thesis); a larger N resumes the runs
#   --corpus DIR   skip preprocessing: copy another OUT/corpus, or use the published trees with `published`

option --patience PATIENCE 2
option --epochs EPOCHS 10
wikitext
stopping_options=(--patience "$PATIENCE" --epochs "$EPOCHS")
# The three models that the thesis measured.
run tlm-mlp tlm "${stopping_options[@]}"
run baseline-as-released baseline --as-released "${stopping_options[@]}"
run tlm-lstm-as-released tlm --generator lstm --as-released "${stopping_options[@]}"
# The baseline and TLM-LSTM as the thesis's text describes them.
run baseline baseline "${stopping_options[@]}"
train tlm-lstm tlm --generator lstm "${stopping_options[@]}"
evaluate tlm-lstm tlm "${FEWER_PARTICLES[@]}"
generate tlm-lstm tlm
report
