# Syntax ablations: eight models at the size of `quick`, with error bars, parsing scores and BLiMP.
#   --seeds LIST     space-separated seeds (default: "1 2 3")
#   --corpus DIR     skip preprocessing: copy another OUT/corpus, or use the published trees with `published`

option --seeds SEEDS "1 2 3"
wikitext
download ud-english-ewt blimp

# run_with_seed NAME MODEL [TRAINING OPTION...]: train and evaluate the model with the current $seed
run_with_seed() {
    train "$1_seed=$seed" "$2" --preset small --seed "$seed" "${@:3}"
    if [[ $1 == tlm-lstm ]]; then
        evaluate "$1_seed=$seed" "$2" "${FEWER_PARTICLES[@]}"
    else
        evaluate "$1_seed=$seed" "$2"
    fi
}

# add_evaluation NAME RESULT COMMAND FILE [OPTION...]: write COMMAND's output on the first seed's run to RESULT.json
add_evaluation() {
    local name=$1_seed=${SEEDS%% *}
    stage "$name/$2" --needs "$OUT/$name/best.npz" "$4" --stdout "$OUT/$name/$2.json" --cpus "$CPUS" -- \
        python -Pm "$3" "$OUT/$name" "${@:4}"
}

for seed in $SEEDS; do
    run_with_seed baseline baseline
    run_with_seed tlm-mlp tlm
    run_with_seed no-parser tlm --control no-parser
    run_with_seed side-parser tlm --control side-parser
    run_with_seed chain-trees tlm --control chain-trees
    run_with_seed baseline-as-released baseline --as-released
    run_with_seed tlm-lstm tlm --generator lstm
    run_with_seed tlm-lstm-as-released tlm --generator lstm --as-released
done

subset=$OUT/corpus/dev-subset.conllu
stage subset --needs "$DEV" --stdout "$subset" -- awk -v RS= -v 'ORS=\n\n' 'NR % 40 == 0' "$DEV"
for name in tlm-mlp tlm-lstm; do
    for particles in 1 3 10 32 100 300 1000; do
        add_evaluation "$name" "particles-$particles" tlm.evaluate "$subset" --particles "$particles"
    done
    add_evaluation "$name" parsing-wikitext tlm.evaluate "$TEST" --particles 1 --beam 10
    add_evaluation "$name" parsing-ewt tlm.evaluate "$DATA/ud-english-ewt/en_ewt-ud-test.conllu" \
        --truecase --particles 1 --beam 10
done

add_evaluation baseline pairs baseline.pairs "$DATA/blimp"
add_evaluation tlm-mlp pairs tlm.pairs "$DATA/blimp"
add_evaluation no-parser pairs tlm.pairs "$DATA/blimp"
report
