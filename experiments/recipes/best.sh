# A strong TLM and its control without syntax, trained with the same settings, in about three core-hours.
#   --corpus DIR   skip preprocessing: copy another OUT/corpus, or use the published trees with `published`

wikitext
settings=(--preset small --wemb 256 --hidden-gen 256 --hidden-parse 128 --epochs 12 --patience 0
    --rate 3e-3 --dropout 0.2 --weight-decay 0.1 --sampled-softmax 2048)
run tlm tlm "${settings[@]}"
run control tlm "${settings[@]}" --control no-parser
report
