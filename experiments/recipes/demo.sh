# Every stage in a minute or two, on a small grammar whose true perplexity is known. It needs no data.

MEMORY=2 TIME=0:30:00
raw_directory=$OUT/raw
tiny=(--wemb 48 --hidden-gen 48 --epochs 6 --batch 32 --rate 1e-2 --warmup 20 --decay 0.7 --clip 1 --unigram-bias)

stage grammar --makes "$raw_directory"/{train,dev,test}.txt "$raw_directory/treebank" "$OUT/truth.json" -- \
    python -Pm experiments.grammar "$OUT"
preprocess "$raw_directory"/{train,dev,test}.txt "$raw_directory/treebank" --splitter trained --parser-epochs 3

run baseline baseline "${tiny[@]}"
run tlm-mlp tlm "${tiny[@]}" --hidden-parse 48 --residual
run tlm-lstm tlm "${tiny[@]}" --hidden-parse 48 --residual --generator lstm
run tree-vae ctc_tree --width 32 --latent 8 --depth 4 --encoder-layers 1 --blocks 1 --epochs 12 --rate 1e-2 \
    --warmup 20 --decay 0.5 --first-weight 0.1
report
